//! Queries and expressions, through the planner.

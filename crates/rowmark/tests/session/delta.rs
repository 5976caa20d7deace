//! What only Delta tables have, checked against their logs.

mod damage;
mod feed;
mod foreign_rules;
mod lost_replies;
mod paths;
mod protocol;
mod spark_habits;
mod statistics;
mod stored_keys;
mod vectors;

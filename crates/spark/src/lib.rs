//! Internal to rowmark: Spark's meaning for expressions on DataFusion

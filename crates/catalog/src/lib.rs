//! Internal to rowmark: catalogs, which turn names into tables

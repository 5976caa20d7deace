use rowmark_sql::{Piece, Splitter};

fn pieces<'a>(chunks: impl IntoIterator<Item = &'a str>) -> Vec<Piece> {
    let mut splitter = Splitter::default();
    let mut pieces: Vec<_> = chunks.into_iter().flat_map(|chunk| splitter.push(chunk)).collect();
    pieces.extend(splitter.finish());
    pieces
}

/// Also checks that it makes no difference how the text arrives.
fn split(script: &str) -> Vec<String> {
    let whole = pieces([script]);
    assert_eq!(whole, pieces(script.split_inclusive(|_| true)));
    whole.into_iter().map(|piece| piece.text).collect()
}

#[test]
fn a_semicolon_in_quotes_or_a_comment_ends_nothing() {
    for statement in [
        "SELECT ';'",
        "SELECT \";\", `a;b`, `a``;`",
        "SELECT 'it''s;'",
        r"SELECT 'it\'s;'",
        r"SELECT '\\'",
        r"SELECT r'\', `\`",
        r"SELECT 1 WHERE a OR'\';' = b",
        "SELECT 1 -- it's;\n",
        "SELECT 1 /* ; /* ; */ ' ; */",
        "SELECT 1 /*/ ; */",
        "SELECT 2 /**/* 3, 1 - -1, '--', '/*'",
    ] {
        assert_eq!(split(&format!("{statement};SELECT 2")), [statement, "SELECT 2"]);
        rowmark_sql::parse(statement).unwrap();
    }
}

#[test]
fn comments_and_empty_statements_are_not_statements() {
    assert_eq!(split(" ;; -- a\n/* b */ ;SELECT 1;\n-- the end"), ["SELECT 1"]);
    assert_eq!(split("-- old Mac\rSELECT 1"), ["SELECT 1"]);
    assert!(split("").is_empty());
}

#[test]
fn what_is_never_closed_is_kept_for_its_error() {
    assert_eq!(split("SELECT 'a; SELECT 2;"), ["SELECT 'a; SELECT 2;"]);
    assert_eq!(split("SELECT 1; /* DELETE FROM t;"), ["SELECT 1", "/* DELETE FROM t;"]);
}

#[test]
fn a_statement_knows_where_it_starts() {
    let found = pieces(["-- note\r\n  SELECT 'é\n'; /* é */ SELECT 2;\nSELECT 3"]);
    let starts: Vec<_> = found.iter().map(|piece| (piece.line, piece.column)).collect();
    assert_eq!(starts, [(2, 3), (3, 12), (4, 1)]);
}

#[test]
fn a_statement_is_given_as_soon_as_its_semicolon_arrives() {
    let mut splitter = Splitter::default();
    assert!(splitter.push("SELECT 1").is_empty() && splitter.is_unfinished());
    assert_eq!(splitter.push(";").len(), 1);
    assert!(splitter.push(" -- done").is_empty() && !splitter.is_unfinished());
}

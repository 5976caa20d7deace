use rowmark_sql::{names_in, parse_expression};
use rowmark_table::{Alteration, Constraint, Formula};

use crate::definitions::{alterations, create};

#[test]
fn a_stored_expression_is_the_text_from_its_first_token_to_its_last() {
    for text in [
        "a+1",
        "(a) * (-1)",
        "`é``)` || '𝄞\\')' \"ü\"",
        "CASE -- why é\r\n\tWHEN a THEN 1 /* ) /* ü */ */\n END",
        "trim(BOTH FROM a)",
        "CAST(a AS ARRAY<ARRAY<INT>>)",
        "a::INT",
        "INTERVAL '1-2' YEAR TO MONTH",
        "s.x[0].y",
    ] {
        let padded = format!("/* 𝄞 */ {text} -- é\n");
        let table = create(&format!(
            "CREATE TABLE `é` (\n`ü` INT DEFAULT {padded} NOT NULL, b INT GENERATED ALWAYS AS ({padded}))"
        ));
        assert_eq!(table.columns[0].default.as_ref().unwrap().text, text);
        assert_eq!(table.columns[1].field.formula, Some(Formula::Generated(text.into())));
        assert_eq!(
            alterations(&format!("ADD CONSTRAINT `é` CHECK ({padded})")),
            [Alteration::AddConstraint(Constraint { name: "é".into(), condition: text.into() })]
        );
    }
}

#[test]
fn spaces_between_tokens_do_not_change_an_expression() {
    for (stored, typed) in [
        ("a . b > 0", "a.b > 0"),
        ("`a b` . end . 1st IS NOT NULL", "`a b`.end.1st IS NOT NULL"),
        ("c IN ( 1 , 2 )", "c IN (1, 2)"),
        ("x > - 1 AND y < - .5", "x > -1 AND y < -.5"),
        ("a [ 0 ] . b <=> m [ 'k' ]", "a[0].b <=> m['k']"),
        ("b != X '1F'", "b != X'1F'"),
        ("a > > 1 = 0", "a >> 1 = 0"),
        ("CAST ( a AS DECIMAL ( 10 , 2 ) ) >= 1.5BD", "CAST(a AS DECIMAL(10,2)) >= 1.5BD"),
        ("d < current_date ( ) + INTERVAL - 1 DAY", "d < current_date() + INTERVAL -1 DAY"),
        ("! ( length ( s ) == 0 )", "!(length(s) == 0)"),
    ] {
        assert_eq!(parse_expression(stored).unwrap(), parse_expression(typed).unwrap());
    }
}

#[test]
fn an_expression_is_all_of_its_text() {
    for text in ["", "a > 0 b", "a > 0) OR (b", "a; b", "a >"] {
        assert!(parse_expression(text).is_err(), "{text}");
    }
}

#[test]
fn only_literals_make_a_constant() {
    for (text, expected) in [
        ("-1 + 2", true),
        ("CAST('2024-05-01' AS DATE)", true),
        ("array(1, NULL)", true),
        ("current_date", false),
        ("array(rand())", false),
        ("(SELECT 1)", false),
    ] {
        let table = create(&format!("CREATE TABLE t (a INT DEFAULT {text})"));
        assert_eq!(table.columns[0].default.as_ref().unwrap().is_constant(), expected, "{text}");
    }
}

#[test]
fn the_names_in_an_expression_are_its_columns_and_paths() {
    for (text, expected) in [
        ("1 + year('a')", ""),
        ("a + s . x * a > length(`b c`)", "a, s.x, b c"),
        ("s.list[i].x IS NULL", "s.list, i"),
        ("f(a).x + (s).y + extract(YEAR FROM d)", "a, s, d"),
        ("CASE WHEN a IN (b) THEN CAST(c AS INT) END", "a, b, c"),
    ] {
        let names = names_in(&parse_expression(text).unwrap());
        let names: Vec<_> = names.iter().map(|name| name.join(".")).collect();
        assert_eq!(names.join(", "), expected, "{text}");
    }
}

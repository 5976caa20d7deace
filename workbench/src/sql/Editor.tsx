// CodeMirror, for Spark's SQL.

import { acceptCompletion } from "@codemirror/autocomplete";
import { SQLDialect, sql } from "@codemirror/lang-sql";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Prec } from "@codemirror/state";
import { keymap, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup, EditorView } from "codemirror";
import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { completeNames } from "./completion";

const SPARK = SQLDialect.define({
  keywords:
    `add all alter analyze and apply as asc between branch by call cascade case cast catalog catalogs cluster
    column columns comment create cross default delete desc describe detail distinct drop dry else end except exists explain
    extended false from full group having history if in inner insert intersect into is join left like limit location
    matched merge namespace namespaces not null of on optimize or order outer over overwrite partition partitioned purge
    rename reorg replace reset restore retain right run select set show source table tables tag tblproperties temporary
    then to true truncate union unset update use using vacuum values version view when where with zorder`.replace(
      /\s+/g,
      " ",
    ),
  types:
    "array bigint binary boolean date decimal double float int map smallint string struct time timestamp timestamp_ntz tinyint uuid",
  backslashEscapes: true,
  doubleQuotedStrings: true,
  identifierQuotes: "`",
});

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, class: "sql-keyword" },
  { tag: tags.typeName, class: "sql-type" },
  { tag: tags.string, class: "sql-string" },
  { tag: [tags.number, tags.bool, tags.null], class: "sql-number" },
  { tag: tags.comment, class: "sql-comment" },
]);

export function Editor({ view, onRun }: { view: RefObject<EditorView | null>; onRun: () => void }) {
  const parent = useRef<HTMLDivElement>(null);
  const run = useRef(onRun);
  run.current = onRun;
  useEffect(() => {
    const runNow = () => {
      run.current();
      return true;
    };
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      extensions: [
        Prec.highest(
          keymap.of([
            { key: "Mod-Enter", run: runNow },
            { key: "Tab", run: acceptCompletion },
          ]),
        ),
        basicSetup,
        sql({ dialect: SPARK, upperCaseKeywords: true }),
        SPARK.language.data.of({ autocomplete: completeNames }),
        syntaxHighlighting(COLOURS),
        placeholder("SELECT * FROM …"),
        EditorView.contentAttributes.of({ "aria-label": "SQL" }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [view]);
  return <div class="editor" ref={parent} />;
}

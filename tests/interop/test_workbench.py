"""The Workbench, in Chromium."""

import csv
import json
import re
from dataclasses import replace

from playwright.sync_api import expect

from harness.workbench import open_workbench

DEMO = "maintenance_docs.delete_demo"
COUNT = f"SELECT COUNT(*) AS row_count, SUM(amount) AS total_amount\nFROM {DEMO};"
REWRITE = f"""CALL system.rewrite_position_delete_files(
  table => '{DEMO}',
  target_file_size_bytes => 1048576
);"""
RECIPE = f"""SET spark.sql.caseSensitive = true;
CREATE NAMESPACE IF NOT EXISTS maintenance_docs;
DROP TABLE IF EXISTS {DEMO};
CREATE TABLE {DEMO} (
  id BIGINT,
  region STRING,
  amount BIGINT
) USING iceberg
TBLPROPERTIES ('format-version' = '2');

INSERT INTO {DEMO}
VALUES (1, 'North', 10), (2, 'South', 20);
INSERT INTO {DEMO}
VALUES (3, 'North', 30), (4, 'South', 40);
INSERT INTO {DEMO}
VALUES (5, 'North', 50), (6, 'South', 60);

DELETE FROM {DEMO} WHERE id = 2;
DELETE FROM {DEMO} WHERE id = 5;

{COUNT}

{REWRITE}

{COUNT}
SELECT * FROM {DEMO} ORDER BY id;
"""
ORDERS = "CREATE TABLE orders PARTITIONED BY (p) AS SELECT id, id DIV 50 AS p FROM range(150)"


def test_the_recipe_for_compacting_deletes(workbench):
    page = workbench.page
    workbench.run(RECIPE)
    expect(workbench.cells("Result").nth(3)).to_have_text("3")
    expect(page.get_by_role("tab")).to_have_count(13)
    page.get_by_role("tab", name="CALL").click()
    expect(page.get_by_role("columnheader").first).to_contain_text("rewritten_delete_files_count")
    page.keyboard.press("ArrowDown")
    expect(workbench.cells("Result")).to_have_text(["4", "140"])

    workbench.go("delete_demo", "Inspection", "Files")
    expect(workbench.rows("Delete files")).to_have_count(2)
    expect(workbench.rows("Data files").filter(has_text="50%")).to_have_count(2)

    more = (
        f"INSERT INTO {DEMO} VALUES ({n}, 'East', 0), (-{n}, 'West', 1);"
        f"DELETE FROM {DEMO} WHERE id = {n};"
        for n in range(10, 18)
    )
    workbench.run("".join(more))
    workbench.go("delete_demo", "Inspection")
    expect(workbench.rows("Delete files")).to_have_count(10)
    workbench.run(REWRITE)
    expect(workbench.cells("Result").first).to_have_text("10")
    workbench.go("delete_demo", "Inspection")
    expect(workbench.rows("Delete files")).to_have_count(1)

    page.get_by_label("Compare with").select_option(index=2)
    expect(workbench.rows("Delete files").filter(has_text="removed")).to_have_count(10)
    expect(workbench.rows("Delete files").filter(has_text="added")).to_have_count(1)
    workbench.run(COUNT)
    expect(workbench.cells("Result")).to_have_text(["12", "148"])


def test_health_shows_the_debt_and_a_button_pays_it(workbench, api):
    page = workbench.page
    workbench.run(f"{ORDERS}; DELETE FROM orders WHERE id < 20")
    workbench.go("orders", "Health")
    expect(workbench.button("p=0: 40% dead")).to_be_visible()
    expect(workbench.rows("Maintenance")).to_contain_text(["Purgeplannedp=0"])
    workbench.button("Probe").click()
    expect(page.get_by_role("img", name="Scan time, 1 point")).to_be_visible()

    workbench.button("Run maintenance").click()
    expect(workbench.button("p=0: 0% dead")).to_be_visible()
    expect(workbench.rows("Maintenance")).to_contain_text(["Purgedone"])
    expect(page.get_by_text("The table is healthy")).to_be_visible()
    assert api.rows("SELECT sum(live_rows), sum(dead_rows) FROM orders.health") == [[130, 0]]


def test_an_erasure_from_its_preview_to_its_report(workbench, api):
    page = workbench.page
    workbench.run(ORDERS)
    workbench.go("orders", "Erasures")
    workbench.button("New request").click()
    for label, text in ("Condition", "id = 7"), ("Reason", "asked"), ("Requested by", "dpo"):
        page.get_by_label(label).fill(text)
    expect(workbench.button("Erase")).to_be_disabled()
    workbench.button("Preview").click()
    expect(page.get_by_text("This erases 1 live row.")).to_be_visible()
    assert api.rows("SELECT count(*) FROM orders") == [[150]]

    workbench.button("Erase").click()
    expect(workbench.rows("Erasure requests")).to_contain_text(["hidden"])
    workbench.button("Complete open requests").click()
    workbench.button("Show").click()
    expect(page.get_by_role("region", name="Report of")).to_contain_text("Passed")
    assert api.rows("SELECT count(*) FROM orders") == [[149]]


def test_an_error_leads_to_its_place(workbench):
    workbench.run("SELECT 1 AS one;\nSELECT '😀', nope")
    expect(workbench.page.get_by_role("alert")).to_contain_text("There is no column nope")
    workbench.button("Show in the script").click()
    workbench.page.keyboard.type("2")
    expect(workbench.page.get_by_role("textbox", name="SQL")).to_contain_text("'😀', 2")


def test_names_and_values_stay_text(workbench):
    page, markup = workbench.page, "<img src=x onerror=document.body.remove()>"
    values = [markup, "=1+1", 'a,"b"\nc']
    rows = ", ".join(f"({index}, '{value}')" for index, value in enumerate(values))
    workbench.run(
        f"CREATE TABLE `<b>t` AS SELECT * FROM VALUES {rows} AS v(id, `@<i>`);"
        "SELECT `@<i>`, -9007199254740993 AS n FROM `<b>t` ORDER BY id"
    )
    expect(workbench.cells("Result").first).to_have_text(markup)

    def download(kind):
        with page.expect_download() as started:
            workbench.button(f"Download {kind}").click()
        return started.value.path().open(encoding="utf-8-sig", newline="")

    with download("CSV") as file:
        header, *lines = csv.reader(file)
    assert header == ["'@<i>", "n"]
    assert lines == [[it, "-9007199254740993"] for it in (markup, "'=1+1", values[2])]
    with download("JSON") as file:
        assert json.load(file) == [{"@<i>": it, "n": -9007199254740993} for it in values]

    workbench.go("<b>t")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>t")
    expect(workbench.cells("Columns").filter(has_text="@<i>")).to_have_count(1)
    expect(page.locator("img, b")).to_have_count(0)


def test_the_editor_completes_names_and_remembers_scripts(workbench):
    page, editor = workbench.page, workbench.page.get_by_role("textbox", name="SQL")
    workbench.run("CREATE TABLE shipments AS SELECT 1 AS carrier")
    workbench.paste("SELECT * FROM ")
    for typed, completed in ("shipm", "shipments"), (" WHERE carr", "carrier"):
        page.keyboard.type(typed)
        page.get_by_role("option", name=completed).click()
    expect(editor).to_have_text("SELECT * FROM shipments WHERE carrier")

    page.reload()
    workbench.button("History").click()
    page.get_by_role("button", name="CREATE TABLE shipments").click()
    expect(editor).to_have_text("CREATE TABLE shipments AS SELECT 1 AS carrier")


def test_a_long_statement_can_be_cancelled(workbench):
    workbench.paste("SELECT max(hash(id)) FROM range(1000000000000)")
    workbench.page.keyboard.press("ControlOrMeta+Enter")
    workbench.button("Cancel").click()
    expect(workbench.page.get_by_role("alert")).to_contain_text(re.compile("cancelled", re.I))


def test_a_wrong_token_is_asked_for_again_and_a_reader_gets_no_buttons(browser, api):
    api.rows(f"{ORDERS}; DELETE FROM orders WHERE id < 20")
    with open_workbench(browser, replace(api, token="wrong")) as workbench:
        workbench.page.get_by_label("Token").fill("t-read")
        workbench.page.keyboard.press("Enter")
        workbench.go("orders", "Health")
        expect(workbench.rows("Maintenance")).to_have_count(1)
        expect(workbench.button("Run maintenance")).to_be_disabled()

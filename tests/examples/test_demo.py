import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import docx
import openpyxl
import pytest

from tests.kit.site import kill

EXAMPLES = Path(__file__).parents[2] / "examples"
LINK = r"(http://[\d.]+:\d+)/#/sign-in\?code=([\w-]+)&next=/runs/(\w+)\n"
DRAFT = "# 季度报告\n\n| 地区 | 收入 |\n|---|---|\n| 华东 | 12 |\n"


def start_demo(site):
    """The output, and a client that the link has signed in."""
    process = site.spawn("demo", "--port", 0, ready=LINK)
    url, code, run_id = process.greeting.groups()
    browser = site.client(url)
    browser.headers["Origin"] = url
    assert browser.post("/api/auth/session", json={"code": code}).is_success
    browser.process = process
    return process.greeting.string, browser, browser.read(f"runs/{run_id}")


def review_script(request):
    if "You are a reviewer" in request.system:
        return [json.dumps({"approved": DRAFT.strip() in request.prompt, "feedback": "Add a table."})]
    if "You are a writer" in request.system:
        return [DRAFT if "Add a table." in request.prompt else "# First draft"]
    return ["东北 fell."]


@pytest.fixture(scope="module")
def shop(open_site):
    with open_site(model="") as site:
        site.said, site.browser, site.run = start_demo(site)
        yield site


def paid_lines(site):
    """(month, order, region, product, units, cents), joined here and not by SQL."""
    with closing(sqlite3.connect(site.home / "demo/shop.db")) as database:
        regions, products, orders, items = (
            database.execute(f"SELECT * FROM {table}").fetchall()
            for table in ("regions", "products", "orders", "order_items")
        )
    region, product = ({row[0]: f"{row[1]} {row[2]}" for row in rows} for rows in (regions, products))
    paid = {id: (day[:7], id, region[where]) for id, day, where, status in orders if status == "paid"}
    assert 0 < len(paid) < len(orders)
    return [(*paid[order], product[what], units, units * price) for order, what, units, price in items if order in paid]


def sums(lines, key, of=5):
    totals = Counter()
    for line in lines:
        totals[line[key]] += line[of]
    return totals


def yuan(cents):
    return f"¥{Decimal(cents) / 100:,.2f}"


def percent(part, whole):
    return f"{(Decimal(part) * 100 / whole).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


def orders(lines, key, value):
    return f"{len({line[1] for line in lines if line[key] == value}):,}"


def test_the_word_report_agrees_with_a_plain_calculation(shop):
    lines = paid_lines(shop)
    december, november = ([line for line in lines if line[0] == month] for month in ("2025-12", "2025-11"))
    months, before, units = sums(lines, 0), sums(november, 2), sums(december, 3, of=4)
    total, regions = months["2025-12"], sums(december, 2)
    report = docx.Document(re.search(r"Word report: (.+)", shop.said)[1])
    by_region, by_month, by_product = (
        [[cell.text for cell in row.cells] for row in table.rows[1:]] for table in report.tables
    )

    change = {name: percent(cents - before[name], before[name]) for name, cents in regions.items()}
    assert by_region == [
        [name, orders(december, 2, name), yuan(cents), percent(cents, total), change[name]]
        for name, cents in regions.most_common()
    ]
    assert by_month == [
        [month, orders(lines, 0, month), yuan(months[month]), percent(months[month] - months[last], months[last])]
        for last, month in ((f"2025-{number - 1:02}", f"2025-{number:02}") for number in range(7, 13))
    ]
    assert by_product == [
        [name, f"{units[name]:,}", yuan(cents), percent(cents, total)]
        for name, cents in sums(december, 3).most_common()
    ]
    text = "\n".join(paragraph.text for paragraph in report.paragraphs)
    assert f"{yuan(total)}，环比 month on month {by_month[-1][3]}" in text
    assert f"average order {yuan(Decimal(total) / len({line[1] for line in december}))}" in text
    falling = sorted(
        (name for name in regions if regions[name] < before[name]), key=lambda name: regions[name] / before[name]
    )
    assert "\n".join(f"{name}：{change[name]}" for name in falling) in text
    assert sorted(shop.run["output"]["fallingRegions"]) == sorted(falling) != []


def test_the_excel_sheet_has_numbers(shop):
    rows = list(openpyxl.load_workbook(re.search(r"Excel sheet: (.+)", shop.said)[1]).active.values)[1:]
    expected = sums([line for line in paid_lines(shop) if line[0] == "2025-12"], 3)
    assert {f"{row[0]} {row[1]}": round(row[3] * 100) for row in rows} == expected
    assert sum(row[4] for row in rows) == pytest.approx(1)


def test_without_a_model_the_chain_is_installed_and_not_run(shop):
    assert "DEERTRAIL_MODEL" in shop.said
    workflows = [each for each in shop.browser.read("")["items"] if each["ownerId"] == "demo"]
    runs = {each["name"]: len(shop.browser.read(f"{each['id']}/runs")["items"]) for each in workflows}
    assert runs == {"Sales report 销售月报": 1, "Reviewed report 评审报告": 0}


def test_the_first_month_has_no_change_and_an_empty_one_says_so(shop):
    first = json.loads(shop.command("run", EXAMPLES / "sales-report.yaml", "-imonth=2025-01", "--json").stdout)
    assert (first["revenue"], first["change"], first["fallingRegions"]) == (
        sums(paid_lines(shop), 0)["2025-01"] / 100,
        None,
        [],
    )
    assert "no sales in that month" in shop.command("run", EXAMPLES / "sales-report.yaml", "-imonth=2026-01").stderr


def test_a_draft_that_is_never_approved_makes_no_file(shop, model, monkeypatch):
    monkeypatch.setitem(shop.env, "DEERTRAIL_MODEL", "scripted")
    model.script = lambda _: ['{"approved": false, "feedback": "No."}']
    done = shop.command("run", EXAMPLES / "reviewed-report.yaml")
    assert (done.returncode, "all its 3 passes" in done.stderr, len(model.requests)) == (1, True, 7)
    assert not list(shop.folder.glob("reviewed*"))


def test_with_a_model_the_chain_runs_and_a_second_start_repeats_nothing(new_site, model):
    site, model.script = new_site(), review_script
    said, browser, run = start_demo(site)
    assert (run["output"]["drafts"], run["output"]["findings"]) == (2, "东北 fell.")
    assert "| 华东 East China | 2025 Q4 |" in model.prompts[0]
    report = docx.Document(re.findall(r"Word report: (.+)", said)[-1])
    assert (report.paragraphs[0].text, report.tables[0].cell(1, 0).text) == ("季度报告", "华东")
    files = sorted((site.home / "demo").iterdir())
    kill(browser.process)

    _, browser, again = start_demo(site)
    assert (again["id"], len(model.requests), sorted((site.home / "demo").iterdir())) == (run["id"], 5, files)
    assert (len(browser.read("")["items"]), len(browser.read("data-sources")["items"])) == (2, 1)

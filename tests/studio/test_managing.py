import json
import uuid

from playwright.sync_api import expect

from tests.kit.graphs import flow, transform


def row(studio, text):
    return studio.page.get_by_role("row").filter(has_text=text)


def test_a_one_time_link_opens_a_run_signed_in_and_works_once(new_page, api):
    run = api.run(flow())
    link = f"{api.url}/#/sign-in?code={api.act('/api/auth/users/admin/sign-in-links')['code']}&next=/runs/{run['id']}"
    first, second = new_page(), new_page()
    first.goto(link)
    expect(first.locator(".panel > header")).to_contain_text("Completed")
    assert first.url == f"{api.url}/#/runs/{run['id']}"
    assert first.evaluate("document.cookie") == ""

    second.goto(link)
    expect(second.get_by_role("alert")).to_be_visible()
    second.get_by_label("API token").fill(f" {api.token} ")
    second.keyboard.press("Enter")
    expect(second.locator(".panel > header")).to_contain_text("Completed")
    second.goto(api.url)
    second.get_by_role("button", name="Account and appearance").click()
    second.get_by_role("menuitem", name="Sign out").click()
    expect(second.get_by_label("API token")).to_be_visible()


def test_language_and_theme_follow_the_browser_and_then_the_user(open_studio, api):
    studio = open_studio(api, locale="zh-CN", color_scheme="dark")
    html = studio.page.locator("html")
    studio.edit(flow([transform("a")]))
    expect(studio.button("SQL 查询")).to_be_visible()
    expect(html).to_have_attribute("data-theme", "dark")
    for choice in ("浅色", "English"):
        studio.button("更多操作").click()
        studio.page.get_by_role("menuitem", name=choice).click()
    studio.page.reload()
    expect(studio.button("SQL query")).to_be_visible()
    expect(html).to_have_attribute("data-theme", "light")


def test_a_workflow_is_found_exported_imported_shared_archived_and_restored(studio, api):
    name, graph = f"季度 {uuid.uuid4().hex[:6]}", flow([transform("a", big=2**64 + 1)])
    id = api.create(graph, name)
    studio.go("/")
    studio.page.get_by_label("Search workflows").fill(name)
    expect(studio.page.locator("tbody tr")).to_have_count(1)
    with studio.page.expect_download() as download:
        studio.menu("Export", row(studio, name))
    exported = download.value.path().read_bytes()
    assert json.loads(exported) == graph | {"name": name}

    studio.menu("Share", row(studio, name))
    studio.rename(studio.field("User or group", studio.dialog), "group:finance")
    studio.field("Run", studio.dialog).click()
    expect(studio.field("Run", studio.dialog)).to_be_checked()
    studio.button("Close").click()
    studio.menu("Archive", row(studio, name))
    studio.button("Archive", studio.dialog).click()
    expect(studio.page.get_by_text("Nothing matches")).to_be_visible()
    studio.button("Archived").click()
    studio.menu("Restore", row(studio, name))
    expect(studio.page.get_by_text("Nothing matches")).to_be_visible()
    [grant] = api.read(f"{id}/grants")["items"]
    assert (grant["subject"], sorted(grant["permissions"])) == ("group:finance", ["run", "view"])

    def bring(content):
        studio.page.locator("input[type=file]").set_input_files(
            {"name": "flow.json", "mimeType": "application/json", "buffer": content}
        )

    bring(exported.decode().encode("gb18030"))
    expect(studio.page.get_by_role("alert")).to_contain_text("not UTF-8")
    bring(b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n"))
    expect(studio.page.get_by_role("heading", level=1)).to_have_text(name)
    assert studio.draft()["nodes"] == graph["nodes"]


def test_a_workflow_is_made_from_an_example_and_copied(studio, api):
    example = api.read("examples")["items"][0]
    studio.go("/")
    studio.button("New workflow").first.click()
    studio.dialog.locator(".choices .choice").first.click()
    studio.button("Create").click()
    expect(studio.page.get_by_role("heading", level=1)).to_have_text(example["name"])
    studio.menu("Make a copy")
    expect(studio.page.get_by_role("heading", level=1)).to_have_text(f"{example['name']} (copy)")
    assert studio.draft() == example["graph"]


def test_a_database_is_registered_browsed_and_queries_are_checked(studio, shop):
    studio.go("/data-sources")
    studio.button("Add a data source").click()
    studio.button("SQLite").click()
    studio.field("Name", studio.dialog).fill("Ledger")
    studio.field("Path", studio.dialog).fill(str(shop))
    studio.dialog.get_by_text("What may be read").click()
    studio.button("Add", studio.dialog.locator(".field", has_text="Masked columns")).click()
    studio.field("Masked columns", studio.dialog).fill("sales.buyer")
    studio.button("Save").click()

    studio.button("Browse", row(studio, "Ledger")).click()
    expect(studio.dialog.locator(".db-table .row", has_text="buyer")).to_contain_text("masked")
    for statement, verdict in {
        "DELETE FROM sales": ".note.error",
        "SELECT country FROM sales": ".note.success",
    }.items():
        studio.field("Query", studio.dialog).fill(statement)
        studio.button("Check the query").click()
        expect(studio.dialog.locator(verdict)).to_be_visible()


def test_editing_an_api_keeps_its_secret(studio, api, remote):
    studio.go("/data-sources")
    studio.button("Add a data source").click()
    studio.button("HTTP API").click()
    studio.field("Name", studio.dialog).fill("Billing")
    studio.field("Base URL", studio.dialog).fill(remote.url)
    studio.field("Authentication", studio.dialog).select_option("bearer")
    studio.field("Token", studio.dialog).fill("a-test-secret")
    studio.field("Allow private network", studio.dialog).check()
    studio.button("Save").click()
    studio.menu("Edit", row(studio, "Billing"))
    studio.field("Description", studio.dialog).fill("Invoices")
    studio.button("Save").click()
    expect(row(studio, "Billing")).to_contain_text("Invoices")

    [id] = [each["id"] for each in api.read("data-sources")["items"] if each["name"] == "Billing"]
    api.output(flow([{"id": "call", "type": "http", "config": {"dataSourceId": id, "url": "/x"}}]))
    assert remote.received[0].headers["Authorization"] == "Bearer a-test-secret"


def test_a_user_is_added_given_a_token_that_is_revoked_and_the_audit_says_so(studio, studio_site, api):
    studio.go("/users")
    studio.button("Add a user").click()
    studio.field("Name", studio.dialog).fill("analyst")
    studio.field("Groups", studio.dialog).fill("finance， ops")
    studio.button("Add", studio.dialog).click()
    expect(studio.dialog).to_contain_text("/#/sign-in?code=")
    studio.button("Done").click()

    studio.page.get_by_role("link", name="API tokens").click()
    studio.field("User", studio.page).select_option("analyst")
    studio.button("New token").click()
    studio.field("Name", studio.dialog).fill("nightly")
    studio.button("Create").click()
    theirs = studio_site.client(api.url, studio.dialog.locator("code").inner_text())
    assert theirs.read("/api/auth/me")["groups"] == ["finance", "ops"]
    studio.button("Done").click()
    studio.button("Revoke", row(studio, "nightly")).click()
    studio.button("Revoke", studio.dialog).click()
    expect(studio.page.get_by_text("No tokens")).to_be_visible()
    assert theirs.get("/api/auth/me").status_code == 401

    studio.page.get_by_role("link", name="Audit").click()
    studio.field("Action", studio.page).fill("token.revoke")
    expect(studio.page.locator("tbody code")).to_have_text(["token.revoke"])

from playwright.sync_api import expect

from tests.kit.client import body_of
from tests.kit.graphs import fields, flow


def test_a_schedule_and_a_webhook_are_added(open_studio, studio_site, api):
    id = api.publish(flow(inputSchema=fields(team="string"), output={"team": "{{ inputs.team }}"}))["workflowId"]
    studio = open_studio(api, timezone_id="Asia/Shanghai")
    studio.go(f"/workflows/{id}/triggers")
    studio.button("Add a trigger").click()
    studio.field("Days", studio.dialog).select_option(label="The first of each month")
    studio.field("At", studio.dialog).fill("07:05")
    studio.field("team", studio.dialog).fill("ops")
    studio.button("Save").click()
    studio.page.get_by_role("row").get_by_role("switch").click()
    expect(studio.page.get_by_role("row").get_by_role("switch")).not_to_be_checked()
    [made] = api.read(f"{id}/triggers")["items"]
    assert (made["cron"], made["timezone"], made["inputs"]) == ("5 7 1 * *", "Asia/Shanghai", {"team": "ops"})

    studio.button("Add a trigger").click()
    studio.button("Webhook", studio.dialog).click()
    studio.button("Save").click()
    expect(studio.dialog.locator(".copyable")).to_have_count(2)
    secret, address = studio.dialog.locator(".copyable code").all_inner_texts()
    sent = studio_site.client(api.url).post(address, json={"team": "sales"}, headers={"X-Webhook-Secret": secret})
    assert api.result({"id": body_of(sent)["runId"]}) == {"team": "sales"}

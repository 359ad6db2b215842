import threading

from playwright.sync_api import expect

from tests.kit.graphs import flow
from tests.planning.talk import choice, plan


def ask(studio, message):
    studio.rename(studio.field("What should the workflow do?", studio.dialog), message)


def test_a_sentence_becomes_candidates_and_one_click_applies_one(studio, api, model):
    go_on, reply = threading.Event(), choice()
    model.answer([reply[:20], go_on, reply[20:]])
    studio.edit(flow())
    studio.button("Plan").click()
    ask(studio, "Write a report on a topic")
    milestones = studio.dialog.locator(".milestones")
    expect(milestones.locator("li")).to_have_count(3)
    expect(milestones.locator("summary")).to_have_text(milestones.locator("li").last.text_content())
    expect(milestones.locator("li").first).to_be_hidden()
    go_on.set()

    expect(studio.dialog.locator(".choice")).to_have_count(3)
    studio.dialog.get_by_role("button", name="A review_loop").click()
    expect(studio.dialog.locator('[data-loop="true"]')).to_be_attached()
    studio.button("Use this plan").click()
    assert "loop" in [each["type"] for each in studio.draft()["nodes"]]
    assert api.act(f"{studio.id}/validate")["valid"]


def test_a_failed_plan_says_why_and_gives_the_words_back(studio, model):
    model.answer(choice(plan(agents=["invented", "writer"]), plan("review_loop")))
    studio.edit(flow())
    studio.button("Plan").click()
    ask(studio, "Do something")
    expect(studio.dialog.get_by_role("alert")).to_contain_text("invented")
    expect(studio.field("What should the workflow do?", studio.dialog)).to_have_value("Do something")

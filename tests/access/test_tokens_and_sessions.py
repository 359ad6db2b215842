import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.access.people import HOST_PAGE, add_person
from tests.kit.client import body_of
from tests.kit.waiting import eventually

ME, SESSION, TOKENS, USERS = "/api/auth/me", "/api/auth/session", "/api/auth/tokens", "/api/auth/users"


def new_code(admin, user):
    return admin.act(f"{USERS}/{user.user_id}/sign-in-links")["code"]


def test_a_token_is_shown_once_listed_and_revoked(company, person):
    ann = person()
    made = ann.post(TOKENS, json={"name": "nightly", "expiresInDays": 30})
    assert made.headers["Cache-Control"] == "no-store"
    token = body_of(made, 201)
    script = company.client(ann.url, token["token"])
    assert script.read(ME)["id"] == ann.user_id
    listed = ann.get(TOKENS)
    assert listed.json()["items"][0] == {name: value for name, value in token.items() if name != "token"}
    assert token["token"] not in listed.text

    assert person().delete(f"{TOKENS}/{token['id']}").status_code == 404
    body_of(ann.delete(f"{TOKENS}/{token['id']}"), 204)
    assert (script.get(ME).status_code, ann.get(ME).status_code) == (401, 200)


def test_a_token_expires_and_takes_its_session_with_it(company, person, stranger):
    ann = person()
    token = ann.act(TOKENS, expiresInDays=2 / 86_400)["token"]
    cookie = stranger.post(SESSION, json={"token": token}).headers.get("set-cookie", "").partition(";")[0]
    eventually(lambda: company.client(ann.url, token).get(ME).status_code == 401)
    assert company.client(ann.url).get(ME, headers={"Cookie": cookie}).status_code == 401


def test_no_secret_is_stored_or_logged(company, admin, person, stranger):
    ann = person()
    code = new_code(admin, ann)
    stranger.act(SESSION, code=code)
    kept = b"".join(file.read_bytes() for file in company.home.glob("deertrail.db*")) + company.log().encode()
    kept += admin.get("audit").content
    assert not [
        secret for secret in (ann.token, code, stranger.cookies["deertrail_session"]) if secret.encode() in kept
    ]


def test_a_token_in_the_query_string_counts_for_nothing(admin, stranger):
    assert {stranger.get(ME, params={name: admin.token}).status_code for name in ("token", "access_token")} == {401}


def test_a_link_signs_in_once_even_in_a_race(company, admin, person):
    code = new_code(admin, person())
    browsers = [company.client(admin.url) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda browser: browser.post(SESSION, json={"code": code}), browsers))
    assert sorted(reply.status_code for reply in replies) == [200] + [401] * 7
    assert sorted(browser.get(ME).status_code for browser in browsers) == [200] + [401] * 7


def test_each_kind_of_secret_works_only_in_its_own_place(company, admin, person, stranger):
    ann = person()
    code = new_code(admin, ann)
    stranger.act(SESSION, token=ann.token)
    ticket = ann.act("/api/workflow-embed/tickets", workflowId=ann.create({}), origin=HOST_PAGE)["ticket"]
    for secret in (code, ticket, stranger.cookies["deertrail_session"]):
        assert company.client(admin.url, secret).get("").status_code == 401
    other = company.client(admin.url)
    for secret in (ann.token, ticket):
        assert other.post(SESSION, json={"code": secret}).status_code == 401
        assert other.get(ME, headers={"Cookie": f"deertrail_session={secret}"}).status_code == 401


def test_the_cookie_is_hidden_from_scripts_and_secure_behind_a_proxy(person, stranger):
    token = person().token
    plain = stranger.post(SESSION, json={"token": token}).headers["set-cookie"]
    assert "HttpOnly" in plain
    assert "SameSite=lax" in plain
    assert "Secure" not in plain
    behind_a_proxy = {"Origin": "https://flows.example", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in stranger.post(SESSION, json={"token": token}, headers=behind_a_proxy).headers["set-cookie"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1:842"},
        {"Origin": HOST_PAGE},
        {"Origin": "null"},
    ],
)
def test_another_page_cannot_use_the_cookie(person, stranger, headers):
    ann = person()
    workflow = ann.create({})
    stranger.act(SESSION, token=ann.token)
    assert stranger.post(f"{workflow}/copy", headers=headers).status_code == 403
    assert stranger.delete(SESSION, headers=headers).status_code == 403
    assert stranger.post(SESSION, json={"token": ann.token}, headers=headers).status_code == 403
    assert len(ann.read("")["items"]) == 1
    for own in ({"Sec-Fetch-Site": "same-origin"}, {"Origin": ann.url}):
        assert stranger.post(f"{workflow}/copy", headers=own).status_code == 201


def test_a_link_on_another_site_can_be_followed_but_not_fetched(person, stranger):
    stranger.act(SESSION, token=person().token)
    statuses = [
        stranger.get("", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind}).status_code
        for kind in ("document", "image", "iframe")
    ]
    assert statuses == [200, 403, 403]


def test_signing_out_ends_the_session_and_spares_the_token(person, stranger):
    ann = person()
    stranger.act(SESSION, token=ann.token)
    cookie = {"Cookie": f"deertrail_session={stranger.cookies['deertrail_session']}"}
    body_of(stranger.delete(SESSION), 204)
    assert not stranger.cookies
    assert (stranger.get(ME, headers=cookie).status_code, ann.get(ME).status_code) == (401, 200)


def test_revoking_a_token_ends_what_was_opened_with_it(person, stranger, embed):
    ann = person()
    workflow = ann.create({})
    stranger.act(SESSION, token=ann.token)
    frame, code = embed(stranger, workflow), new_code(ann, ann)
    body_of(ann.delete(f"{TOKENS}/{ann.read(TOKENS)['items'][0]['id']}"))
    assert (stranger.get(ME).status_code, frame.get(workflow).status_code) == (401, 401)
    assert stranger.post(SESSION, json={"code": code}).status_code == 401


def test_a_disabled_user_is_refused_and_gets_no_session_back(admin, person, stranger):
    ann = person()
    stranger.act(SESSION, token=ann.token)
    body_of(admin.patch(f"{USERS}/{ann.user_id}", json={"disabled": True}))
    assert "disabled" in body_of(ann.get(ME), 401)["message"]
    body_of(admin.patch(f"{USERS}/{ann.user_id}", json={"disabled": False}))
    assert (ann.get(ME).status_code, stranger.get(ME).status_code) == (200, 401)


def test_users_cannot_raise_their_own_rights_nor_admins_drop_theirs(admin, person):
    ann = person()
    assert ann.patch(f"{USERS}/{ann.user_id}", json={"admin": True}).status_code == 403
    assert ann.post(TOKENS, json={"userId": "admin"}).status_code == 403
    assert ann.get(TOKENS, params={"userId": "admin"}).status_code == 403
    for change in ({"admin": False}, {"disabled": True}):
        assert admin.patch(f"{USERS}/admin", json=change).status_code == 409


@pytest.mark.parametrize("id", ["", "two words", "group:sales", "(system)", "../up", "a\0", "x" * 101, "a\n"])
def test_an_unfit_name_is_refused(admin, id):
    assert admin.post(USERS, json={"id": id}).status_code == 400


def test_names_and_groups_may_be_chinese_and_users_are_paged(admin):
    made = admin.act(USERS, id="张三", groups=["销售部", "group:finance", "销售部"])
    assert made["groups"] == ["finance", "销售部"]
    assert admin.post(USERS, json={"id": "张三"}).status_code == 409
    assert admin.patch(f"{USERS}/张三", json={"groups": ["two words"]}).status_code == 400
    first = admin.read(USERS, limit=1)
    rest = admin.read(USERS, limit=1000, cursor=first["nextCursor"])["items"]
    assert first["items"] + rest == admin.read(USERS, limit=1000)["items"]
    assert made in rest


def test_the_commands_change_a_user_and_make_tokens_and_links(company, admin, stranger):
    ann = add_person(company, admin)
    assert company.command("user", "set", ann.user_id, "--admin", "--group", "ops").returncode == 0
    token = company.command("user", "token", ann.user_id, "--label", "backup", "--days", 1).stdout.strip()
    me = company.client(admin.url, token).read(ME)
    assert (me["id"], me["admin"], me["groups"]) == (ann.user_id, True, ["ops"])
    link = company.command("user", "link", ann.user_id, "--url", admin.url).stdout
    code = re.fullmatch(rf"{admin.url}/#/sign-in\?code=([\w-]+)&next=/\n", link)[1]
    assert stranger.act(SESSION, code=code)["id"] == ann.user_id
    unknown = company.command("user", "link", "nobody")
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert 'no user "nobody"' in unknown.stderr

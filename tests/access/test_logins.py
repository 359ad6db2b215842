"""OIDC and DeerFlow's login, against a scripted provider and a scripted Gateway."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.access.people import HOST_PAGE, grant
from tests.kit.client import body_of
from tests.kit.remote import Remote
from tests.kit.waiting import eventually

ME, GATEWAY_ME = "/api/auth/me", "/api/v1/auth/me"


class Services(Remote):
    def __init__(self):
        super().__init__()
        self.keys = {"first": rsa.generate_private_key(65537, 2048)}
        self.accounts = {}
        self.script["/.well-known/openid-configuration"] = lambda _: web.json_response({"jwks_uri": f"{self.url}/keys"})
        self.script["/keys"] = self._keys
        self.script[GATEWAY_ME] = self._me

    def _keys(self, _):
        def public(id, key):
            kind = "RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"
            return jwt.get_algorithm_by_name(kind).to_jwk(key.public_key(), as_dict=True) | {"kid": id, "use": "sig"}

        return web.json_response({"keys": [public(*each) for each in self.keys.items()]})

    def _me(self, received):
        account = self.accounts.get(received.headers["Cookie"].removeprefix("access_token="), 401)
        return web.json_response(account) if isinstance(account, dict) else account

    def sign(self, name, kid="first", key=None, algorithm="RS256", **claims):
        usual = {"iss": self.url, "aud": "flows", "sub": f"id-of-{name}", "exp": time.time() + 600, "login": name}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, key or self.keys.get(kid), algorithm, {"kid": kid})

    def log_in(self, account=None, **fields):
        cookie = f"head.{uuid4().hex}.signature"
        self.accounts[cookie] = account or {"id": str(uuid4()), "system_role": "user", "needs_setup": False} | fields
        return cookie


@pytest.fixture(scope="module")
def services():
    with closing(Services()) as scripted:
        yield scripted


@pytest.fixture(scope="module")
def site(open_site, services):
    oidc = {"issuer": services.url, "audience": "flows", "user_claim": "login"}
    oidc |= {"groups_claim": "realm.roles", "admin_group": "chiefs"}
    beside_deerflow = {"deerflow__url": services.url, "auth__deerflow_login": True}
    with open_site(auth__oidc=oidc, embed__allowed_origins=[HOST_PAGE], **beside_deerflow) as opened:
        yield opened


@pytest.fixture(scope="module")
def api(site):
    return site.serve()


@pytest.fixture
def bearing(site, api):
    return lambda token: site.client(api.url, token)


@pytest.fixture
def with_cookie(site, api):
    def client(cookie):
        browser = site.client(api.url)
        browser.headers["Cookie"] = f"csrf_token=x; access_token={cookie}"
        return browser

    return client


def test_first_requests_at_once_make_one_user(api, services, bearing):
    ann = bearing(services.sign("ann"))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: ann.read(ME), range(8)))
    assert {(me["id"], me["admin"]) for me in replies} == {("ann", False)}
    assert len(services.at("/keys")) == 1
    assert [each["action"] for each in api.read("audit", actorId="ann")["items"]] == ["user.link"]


def test_groups_and_admins_follow_the_provider(api, services, bearing):
    workflow = api.create({})
    grant(api, workflow, "group:/Sales_Team", "view")
    assert bearing(services.sign("bob", realm={"roles": ["/Sales Team"]})).get(workflow).status_code == 200
    assert bearing(services.sign("bob", realm={"roles": ["chiefs"]})).read(ME)["admin"] is True
    moved_on = bearing(services.sign("bob"))
    assert moved_on.get(workflow).status_code == 404
    records = len(api.read("audit")["items"])
    assert moved_on.read(ME)["groups"] == []
    assert len(api.read("audit")["items"]) == records


@pytest.mark.parametrize(
    "wrong",
    [
        {"aud": "another-app"},
        {"aud": None},
        {"iss": "https://another.example"},
        {"exp": 1_700_000_000},
        {"exp": None},
        {"exp": "soon"},
        {"nbf": 2**33},
        {"sub": None},
        {"login": None},
        {"login": "group:chiefs"},
        {"kid": "unknown", "key": ec.generate_private_key(ec.SECP256R1()), "algorithm": "ES256"},
        {"key": ec.generate_private_key(ec.SECP256R1()), "algorithm": "ES256"},
        {"key": rsa.generate_private_key(65537, 2048)},
        {"key": "k" * 32, "algorithm": "HS256"},
        {"kid": "nothing", "algorithm": "none"},
    ],
    ids="-".join,
)
def test_a_jwt_that_is_not_right_is_refused(services, bearing, wrong):
    assert bearing(services.sign("eve", **wrong)).get(ME).status_code == 401


@pytest.mark.parametrize("token", ["x", "a.b.c", "e30.e30.", "W10.W10.W10"])
def test_what_is_no_jwt_is_refused(bearing, token):
    assert bearing(token).get(ME).status_code == 401


def test_a_jwt_that_a_proxy_adds_cannot_be_used_by_another_page(services, bearing):
    ann = bearing(services.sign("ann"))
    pages = ("https://other.example", HOST_PAGE)
    replies = [ann.get(ME, headers={"Origin": page, "Sec-Fetch-Site": "cross-site"}) for page in pages]
    assert [reply.status_code for reply in replies] == [403, 200]


def test_a_name_at_the_provider_takes_over_no_user(services, bearing):
    assert "LINK_EXISTING_USERS" in body_of(bearing(services.sign("admin")).get(ME), 401)["message"]
    assert bearing(services.sign("cy")).read(ME)["id"] == "cy"
    assert bearing(services.sign("cy", sub="someone-else")).get(ME).status_code == 401
    assert bearing(services.sign("renamed", sub="id-of-cy")).read(ME)["id"] == "cy"


def test_existing_users_can_be_linked_and_an_absent_provider_is_no_refusal(new_site, services):
    oidc = {"issuer": services.url, "audience": "flows", "user_claim": "login"}
    site = new_site(auth__oidc=oidc, auth__link_existing_users=True)
    api = site.serve()
    assert site.client(api.url, services.sign("admin")).read(ME)["admin"] is True
    assert site.client(api.url, services.sign("admin", sub="second-account")).get(ME).status_code == 401
    services.script["/broken"] = lambda _: 500
    site.set(auth__oidc=oidc | {"jwks_url": f"{services.url}/broken"})
    cut_off = site.serve("--no-worker")
    assert body_of(site.client(cut_off.url, services.sign("admin")).get(ME), 503)["retryable"] is True
    assert cut_off.get(ME).status_code == 200


def test_a_new_key_is_found_but_unknown_keys_do_not_hammer_the_provider(services, bearing):
    fetches, began = len(services.at("/keys")), time.monotonic()
    services.keys["second"] = ec.generate_private_key(ec.SECP256R1())
    rotated = bearing(services.sign("ann", kid="second", algorithm="ES256"))
    eventually(lambda: rotated.get(ME).status_code == 200)
    for number in range(20):
        assert bearing(services.sign("ann", kid=str(number), key=services.keys["first"])).get(ME).status_code == 401
    assert len(services.at("/keys")) - fetches <= 1 + (time.monotonic() - began) / 5


def test_a_jwt_opens_a_session_that_ends_with_it_and_disabling_beats_both(site, api, services, bearing):
    token, browser = services.sign("dee"), site.client(api.url)
    cookie = browser.post("/api/auth/session", json={"token": token}).headers["set-cookie"]
    assert int(cookie.partition("Max-Age=")[2].partition(";")[0]) <= 630
    assert browser.read(ME)["id"] == "dee"
    body_of(api.patch("/api/auth/users/dee", json={"disabled": True}))
    assert (browser.get(ME).status_code, bearing(token).get(ME).status_code) == (401, 401)


def test_deerflows_cookie_is_checked_at_the_gateway_and_can_ask_for_a_ticket(services, with_cookie):
    cookie = services.log_in(system_role="admin")
    browser, before = with_cookie(cookie), len(services.at(GATEWAY_ME))
    me = browser.read(ME)
    assert (me["id"], me["admin"]) == (services.accounts[cookie]["id"], False)
    workflow = browser.create({})
    assert browser.act("/api/workflow-embed/tickets", workflowId=workflow, origin=HOST_PAGE)["ticket"]
    assert [each.headers["Cookie"] for each in services.at(GATEWAY_ME)[before:]] == [f"access_token={cookie}"]
    assert browser.post(f"{workflow}/copy", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    browser.headers["Cookie"] += "; deertrail_session=dt_ended"
    assert browser.read(ME) == me


def test_what_the_gateway_does_not_vouch_for_is_refused(services, with_cookie):
    assert with_cookie("not.known.there").get(ME).status_code == 401
    assert with_cookie('"a b\\073c"').get(ME).status_code == 401
    assert "switched off" in body_of(with_cookie(services.log_in(id="default")).get(ME), 401)["message"]
    assert with_cookie(services.log_in(id="admin")).get(ME).status_code == 401
    for broken in (500, {"hello": "world"}):
        assert with_cookie(services.log_in(broken)).get(ME).status_code == 503


def test_a_login_that_deerflow_revokes_ends_here_too(services, with_cookie):
    browser = with_cookie(cookie := services.log_in())
    assert browser.get(ME).status_code == 200
    del services.accounts[cookie]
    eventually(lambda: browser.get(ME).status_code == 401)


def test_neither_login_counts_unless_it_is_set(services, company, admin):
    assert company.client(admin.url, services.sign("ann")).get(ME).status_code == 401
    assert company.client(admin.url).get(ME, headers={"Cookie": f"access_token={services.log_in()}"}).status_code == 401

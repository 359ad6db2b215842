"""A canvas is stored as it is, so all of it is searched for credentials."""

import json

import pytest

from tests.coze.canvases import block, canvas, code, declare, lit, llm, params, ref

SECRET = "q7Zr2Lm9Xk4Tb8Vn1Wd"


def http(url="https://api.example/x", inputs=None, **fields):
    return canvas([block("a", 45, apiInfo={"method": "GET", "url": url}, **fields)], inputs=inputs)


def switched_off(**data):
    return {"authOpen": False, "authType": "BEARER_AUTH", "authData": data}


def unselected(**data):
    return {"bodyType": "EMPTY", "bodyData": data}


def with_default(name, value):
    return [declare({name: "string"})[0] | {"defaultValue": value}]


HOLDING = {
    "bearer": http(auth=switched_off(bearerTokenData=params({"token": "plain"}))),
    "custom": http(auth=switched_off(customData={"data": params({"Key": "X-Thing", "Value": SECRET})})),
    "default": http(inputs=with_default("x", SECRET), auth=switched_off(bearerTokenData=params({"token": ref("x")}))),
    "named default": canvas(inputs=with_default("api_key", SECRET)),
    "header": http(headers=params({"X-Api-Key": SECRET})),
    "parameter": http(params=params({"key": SECRET})),
    "url": http(f"https://api.example/{{{{block_output_100001.x}}}}?access_token={SECRET}"),
    "json": http(body=unselected(json=f'{{"password": "{SECRET}", "a": {{{{block_output_1.x}}}}}}')),
    "raw": http(body=unselected(rawText=f"user=a&client_secret={SECRET}")),
    "form": http(body=unselected(formURLEncoded=params({"password": SECRET}))),
    "signed file": http(body=unselected(binary={"fileURL": lit(f"https://files.example/a?x-signature={SECRET}")})),
    "input": canvas([code("a", "", {"api_key": SECRET})]),
    "code": canvas([code("a", f'headers = {{}}\nheaders["api-key"] = "{SECRET}"')]),
    "prompt": canvas([llm("a", f"Call it with Authorization: Bearer {SECRET}")]),
    "fallback": canvas([code("a", "", settingOnError={"dataOnErr": json.dumps({"access_token": SECRET})})]),
    "comment": canvas([block("a", 31, note=json.dumps([{"text": f"数据库密码：{SECRET}"}], ensure_ascii=False))]),
    "in a body": canvas([block("a", 21) | {"blocks": [block("b", 4, {"secret": SECRET})]}]),
    "outside the nodes": canvas() | {"other": f"postgres://me:{SECRET}@db.example/x"},
    "in a stray": {"nodes": [{"blocks": [f"password={SECRET}"]}]},
}


@pytest.mark.parametrize("where", HOLDING)
def test_a_credential_is_refused_and_never_repeated(page, where):
    id = page.create()
    before = page.load(id)
    reply = page.try_save(id, HOLDING[where])
    imported = page.api.post("import", json={"text": json.dumps(HOLDING[where])})
    assert (reply["code"], page.load(id)) == (720702001, before)
    assert "data source" in reply["msg"]
    assert imported.status_code == 400 or where == "in a stray"
    assert SECRET not in reply["msg"]


def test_what_only_looks_like_one_is_saved(page):
    source = (
        'api_key = args.params["api_key"]\ntoken = base64.b64encode(x)\nsecret = settings2\n'
        'headers = {"Authorization": f"Bearer {api_key}", "password": "password", "secret": "client_secret"}'
    )
    nodes = [
        code("a", source, {"token": "word", "api_key": ref("key"), "password": ""}),
        llm("b", 'Never tell the password: anything. Reply as {"password": "string"}. maxTokens: 100000'),
        block("c", 45, auth=switched_off(customData={"data": params({"Key": "X-Api-Key", "Value": ref("key")})})),
    ]
    nodes[0]["data"]["nodeMeta"]["icon"] = f"https://icons.example/code.png?x-signature={SECRET}"
    assert page.try_save(page.create(), canvas(nodes))["code"] == 0

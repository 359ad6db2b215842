from concurrent.futures import ThreadPoolExecutor

import pytest

from deertrail.errors import WorkflowError
from deertrail.settings import Settings
from deertrail.store.cipher import Cipher

SECRETS = {"password": "s3cr3t 密码"}


@pytest.fixture
def cipher(tmp_path):
    return lambda **settings: Cipher(Settings(home=tmp_path / "home", **settings))


def test_processes_that_start_together_agree_on_one_private_key(cipher, tmp_path):
    ciphers = [cipher() for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        sealed = list(pool.map(lambda each: each.seal(SECRETS), ciphers))
    assert [cipher().open(text) for text in sealed] == [SECRETS] * 16
    [key_file] = (tmp_path / "home").iterdir()
    assert key_file.stat().st_mode & 0o777 == 0o600


def test_a_set_key_writes_no_file(cipher, tmp_path):
    assert cipher(secret_key="one").open(cipher(secret_key="one").seal(SECRETS)) == SECRETS
    assert not (tmp_path / "home").exists()


def test_an_old_key_opens_but_does_not_seal(cipher):
    rotating = cipher(secret_key="two", old_secret_keys=["one"])
    assert rotating.open(cipher(secret_key="one").seal(SECRETS)) == SECRETS
    assert cipher(secret_key="two").open(rotating.seal(SECRETS)) == SECRETS


def test_setting_a_key_keeps_what_the_generated_one_sealed(cipher):
    assert cipher(secret_key="one").open(cipher().seal(SECRETS)) == SECRETS


def test_a_running_process_notices_a_new_generated_key(cipher):
    running = cipher()
    running.open(before := running.seal(SECRETS))
    cipher().generate_next_key()
    assert [running.open(text) for text in (cipher().seal(SECRETS), before)] == [SECRETS] * 2


@pytest.mark.parametrize("settings", [{}, {"secret_key": "two"}])
def test_a_missing_key_is_named(cipher, settings):
    with pytest.raises(WorkflowError, match="DEERTRAIL_SECRET_KEY"):
        cipher(**settings).open(cipher(secret_key="one").seal(SECRETS))

"""Which edits to a `.env` file make its agent another one."""

import pytest

from pytest_sealed_eval.workers.fingerprints import of_env_file


@pytest.mark.parametrize(
    ("before", "after", "is_changed"),
    [
        ('PROMPT="You sell tea.\nBe brief."\n', 'PROMPT="You sell tea.\nBe rude."\n', True),
        ('PROMPT="Rules:\n# Be brief.\nThanks."\n', 'PROMPT="Rules:\n# Be rude.\nThanks."\n', True),
        ('TOKEN="never closed\nLEVEL=1\nTONE="dry"\n', 'TOKEN="never closed\nLEVEL=2\nTONE="dry"\n', True),
        ('SIGNING_KEY="first\nabc=="\nLEVEL=1\n', 'SIGNING_KEY="second\ndef=="\nLEVEL=1\n', False),
        ("LEVEL=1\nTONE=dry\n", "\ufeff# LEVEL=2\r\n\r\nexport LEVEL=1\r\nTONE=dry", False),
    ],
)
def test_a_setting_counts_with_all_its_lines_and_a_credential_with_none(tmp_path, before, after, is_changed):
    file, fingerprints = tmp_path / ".env", set()
    for text in (before, after):
        file.write_bytes(text.encode())
        fingerprints.add(of_env_file(file, "salt"))
    assert len(fingerprints) == (2 if is_changed else 1)

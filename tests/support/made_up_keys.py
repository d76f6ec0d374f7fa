"""Made-up credentials. They are assembled at run time, so that no scanner takes the repository for leaking."""

import random
import string

LETTERS = string.ascii_letters + string.digits


def token(seed, length=32, letters=LETTERS):
    return "".join(random.Random(f"token {seed}").choices(letters, k=length - 1)) + "7"


def shaped(seed):
    """Text that gives a credential away with no variable's help, by the secret part of it."""
    prefixes = ["sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "hf_", "gsk_", "AIza", "sk_live_"]
    templates = [prefix + "@@" for prefix in prefixes] + [
        "xoxb" + "-1234567890-@@",
        "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiJ4eXoifQ.@@",
        "-----BEGIN RSA PRIVATE" + " KEY-----\n@@\nAbc=\n-----END RSA PRIVATE KEY-----",
        "with url: /services/T0123ABCD/B0123ABCD/@@",
        "https://discord.com/api/webhooks/123456789012345678/@@",
        "postgres://app:@@@db.invalid/app",
        "next=redis%3A%2F%2Fapp%3A@@%40db.invalid",
        "https://@@@o1.ingest.invalid/4",
        "GET /v1/models?page=2&api_key=@@&x=1",
        "https://a.invalid/file?sv=2024&sig=@@",
        "Authorization: Bearer @@",
        "{'authorization': 'Basic @@'}",
        '{"x-api-key": "@@"}',
        "AccountName=app;AccountKey=@@==;EndpointSuffix=x",
        "Server=db;Uid=app;Pwd=@@;",
        "host=db user=app password=@@ port=5432",
    ]
    secrets = [token((seed, number), 40) for number in range(len(templates))]
    found = {secret: template.replace("@@", secret, 1) for secret, template in zip(secrets, templates, strict=True)}
    aws = token(seed, 16, string.ascii_uppercase)
    return found | {aws: "AKIA" + aws}


def leaks(project, secrets, *shown):
    """The secrets of which ten characters in a row are in a file that runs wrote, or in what was `shown`."""
    files = [*(project.root / ".sealed").rglob("*"), *project.root.glob("report.*"), *project.root.glob("suite/*")]
    text = "\n".join([*shown, *(path.read_text() for path in files if path.is_file())])
    return [each for each in secrets if any(each[at : at + 10] in text for at in range(max(1, len(each) - 9)))]

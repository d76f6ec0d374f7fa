LOOK = "ls -l key | cut -c1-10; readlink link; ls -d logs; git log --format=%s"


def check_tidy(workspace):
    assert workspace.run(["sh", "-c", LOOK]).output.split() == ["-rw-------", "key", "logs", "Second", "First"]

"""Running a workspace's code and tests on a clean copy, and reading what became of each test."""

from support.in_process import InProcess


def test_a_built_in_verifier_says_why_it_rejected_a_right_example(tmp_path):
    (tmp_path / "sealed.yaml").write_text("verifier: exact\ngate: {floors: {all: 1}}\n")
    (tmp_path / "cases.yaml").write_text("- {id: a, input: x, expected: Rome, reference: {answer: Oslo}}\n")
    (tmp_path / "near_misses.yaml").write_text("- {case: a, answer: Roma, verdict: pass}\n")
    said = " ".join(InProcess(tmp_path).sealed("audit").out.split())
    assert "exact: expected 'Rome', got 'Oslo'" in said
    assert "exact: expected 'Rome', got 'Roma'" in said

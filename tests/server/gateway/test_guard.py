from tests.server.gateway.running import gateway


def test_a_key_and_a_named_site(mirror, tmp_path):
    (tmp_path / "keys").write_text("one\n")
    with gateway(
        *mirror, "-api_key_file", tmp_path / "keys", "-allow_origin", "https://a.example"
    ) as running:
        key = {"Authorization": "Bearer one"}
        assert running.post([]).status_code == 401
        assert running.post([], headers=key | {"Origin": "https://a.example"}).status_code == 200
        assert running.post([], headers=key | {"Origin": "https://b.example"}).status_code == 403

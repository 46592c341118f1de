from hashlib import sha256


def test_a_key_a_line(site):
    key = sha256(b"https://news.test/a?x=1").hexdigest()[:16]
    done = site.run("key", "http://www.News.test/a/?utm_source=b&x=1#c", "mailto:a@b.test", "")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{key}\n-\n-\n", "")

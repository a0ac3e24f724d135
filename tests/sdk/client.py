"""Drives a fleet through the published client. main.rs starts the fleet and the site."""

import asyncio
import os
import unittest

import boxline

SITE = os.environ["SITE"]
# Without this, the client would go to the hosted service.
BASE_URL = os.environ["BOXLINE_API_URL"]


class Case(unittest.TestCase):
    def setUp(self):
        self.client = self.enterContext(boxline.Boxline(base_url=BASE_URL, max_retries=0))

    def enterContext(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def session(self, **options):
        return self.enterContext(self.client.sessions.create(timeout=3600, **options))

    def assert_fails(self, code, status, call, *args, **options):
        with self.subTest(call=call.__name__, options=options):
            with self.assertRaises(boxline.BoxlineError) as caught:
                call(*args, **options)
            self.assertEqual((caught.exception.code, caught.exception.status), (code, status), caught.exception)
            self.assertTrue(caught.exception.request_id)


class Sessions(Case):
    def test_lifecycle(self):
        self.assertEqual(self.client.health(), {"ok": True})
        session = self.session(
            keep_alive=True,
            viewport={"width": 800, "height": 600},
            user_metadata={"for": "tea"},
            idle_timeout=600,
            browser_options={"mode": "standard", "locale": "de-DE", "timezone": "Europe/Berlin"},
        )
        self.assertEqual((session.status, session.workspace_path), ("RUNNING", "/workspace"))
        self.assertEqual(session.evaluate("[navigator.language, innerWidth]"), ["de-DE", 800])
        self.assertIsNone(session.update(user_metadata={}, idle_timeout=None).idle_timeout)
        self.assertLess(session.expires_at, session.extend(60).expires_at)
        self.assertGreater(session.move()["totalMs"], 0)
        self.assertEqual(session.pause().status, "PAUSED")
        self.assertEqual(session.resume().wait_for_human().status, "RUNNING")
        self.assertEqual(session.release().status, "COMPLETED")
        self.assert_fails("not_found", 404, self.client.sessions.get, "nobody")

    def test_urls(self):
        session = self.session()
        first = session.connect_url
        self.assertEqual(session.live()["connectUrl"], first)
        self.assertNotEqual(session.rotate_urls().connect_url, first)
        self.assertTrue(session.live_url.startswith(BASE_URL))
        self.assertIsNone(self.session(browser=False, shell=True).connect_url)

    def test_contexts(self):
        contexts = self.client.contexts
        context = contexts.create("shop")
        with self.client.sessions.create(context=context["id"], persist_context=True) as session:
            session.goto(SITE)
            session.click("button")
            copy = contexts.create(from_session=session.id, attach=False)
        self.assertEqual(contexts.rename(context["id"], "tea")["name"], "tea")
        self.assertEqual([listed["id"] for listed in contexts.list(limit=1)], [copy["id"], context["id"]])
        self.assertLessEqual({"id", "name", "sizeBytes", "createdAt", "updatedAt"}, set(contexts.get(copy["id"])))
        session = self.session(context=context["id"])
        session.goto(SITE)
        self.assertEqual(session.evaluate("document.cookie"), "seen=yes")
        contexts.delete(copy["id"])
        self.assert_fails("not_found", 404, contexts.get, copy["id"])
        self.assert_fails("browser_disabled", 409, self.client.sessions.create, browser=False, context=context["id"])

    def test_lists_and_bulk(self):
        ids = [self.session(browser=False, shell=True, user_metadata={"batch": "tray"}).id for _ in range(3)]
        sessions = self.client.sessions
        listed = sessions.list(status=["RUNNING", "PAUSED"], kind="shell", q="tray", limit=2, sort="created_desc")
        self.assertEqual([session.id for session in listed], ids[::-1])
        self.assertEqual(sessions.list(q="tray", from_="2020-01-01T00:00:00Z", offset=0).total, 3)
        self.assertEqual(sessions.list(q="tray", to="2020-01-01T00:00:00Z").total, 0)
        self.assertEqual(sessions.list(q="tray", kind="browser").total, 0)
        self.assertEqual(sessions.bulk("release", ids)["results"], [{"id": id, "ok": True} for id in ids])


class Browser(Case):
    def test_computer_use_and_steps(self):
        session = self.session(captcha="ignore")
        self.assertEqual(session.update(captcha="ask").data["captcha"], "ask")
        screen = session.computer({"action": "left_click", "coordinate": [9, 9]}, max_width=640, format="jpeg")
        self.assertEqual((screen["ok"], screen["scale"], screen["mimeType"]), (True, 0.5, "image/jpeg"))
        self.assert_fails("out_of_viewport", 400, session.computer, {"type": "move", "x": 5000, "y": 1})
        results = session.actions(["click Buy"]) + session.actions({"action": "extract", "instruction": "prices"})
        self.assertEqual([result["code"] for result in results], ["model_not_configured"] * 2)

    def test_actions_and_files(self):
        session = self.session()
        self.assertEqual(session.goto(SITE, wait_until="load")["title"], "Shop")
        session.fill("#name", "a")
        session.type("b", selector="#name", delay_ms=1)
        session.keyboard.key(["Shift", "C"], hold_ms=1)
        session.press("d")
        self.assertEqual(session.evaluate("document.querySelector('#name').value"), "abCd")
        session.select("select", "b")
        session.hover("button")
        session.click("button", button="left", count=1, modifiers=["Shift"])
        session.mouse.move(10, 10, steps=2)
        self.assertEqual(session.mouse.move_by(5, 5), session.cursor())
        session.mouse.down()
        session.mouse.up()
        self.assertEqual(set(session.mouse.drag((1, 1), "h1", steps=2)), {"from", "to"})
        session.scroll(100, x=5, y=5, delta_x=0)
        session.wait(selector="h1")
        self.assertIn("Tea", session.content()["content"])
        self.assertIn("Buy", session.elements()["elements"])
        self.assertEqual(session.screenshot(format="jpeg", quality=50, max_width=200, cursor=True)[:2], b"\xff\xd8")
        self.assertTrue(session.actions({"action": "wait", "ms": 1}, timeout_ms=60_000)[0]["text"])

        self.assertEqual(session.files.write("in/é.txt", "hé"), {"path": "in/é.txt", "size": 3})
        session.upload("[type=file]", "in/é.txt")
        self.assertEqual(set(session.files.list("in")[0]), {"name", "type", "size", "mtime"})
        session.files.delete("in/é.txt")
        self.assert_fails("not_found", 404, session.files.read, "in/é.txt")
        session.click("a")
        self.assertEqual(session.files.read_text(session.files.wait_for("downloads/*.csv")["path"]), "12\n30\n")
        self.assertEqual(session.export_cookies("jar"), {"path": "jar", "count": 1})

        session.goto(f"{SITE}/next")
        titles = [step()["title"] for step in (session.back, session.forward, session.reload)]
        self.assertEqual(titles, ["Shop", "Next", "Next"])
        session.new_tab(SITE)
        session.switch_tab(0)
        session.close_tab(1)
        self.assertEqual([tab["title"] for tab in session.tabs()["tabs"]], ["Next"])
        self.assert_fails("shell_disabled", 409, session.exec_stream, "true")


class Shell(Case):
    def test_commands(self):
        session = self.session(browser=False, shell=True, env={"N": 1}, setup=["mkdir d"])
        session.exec("cd d && export M=2")
        self.assertEqual(session.exec("echo $PWD $N$M$O", env={"O": "3"})["stdout"], "/workspace/d 123\n")
        self.assertEqual(session.exec("echo $PWD $M", cwd="/tmp", shell=False)["stdout"], "/tmp\n")
        self.assertTrue(session.exec("sleep 100", timeout_ms=50)["timedOut"])
        self.assertEqual((session.refresh().setup_status, session.env), ("done", ["N"]))
        self.assertIn("M", self.client.sessions.move(session.id)["shell"]["exported"])

        with session.exec_stream("echo a; until [ -e go ]; do sleep .02; done; echo b >&2; exit 3") as running:
            output = iter(running)
            self.assertEqual(next(output), ("stdout", "a\n"))
            session.files.write("d/go", os.urandom(1 << 20))
            self.assertEqual((list(output), running.result["exitCode"]), ([("stderr", "b\n")], 3))

    def test_events(self):
        session = self.session(browser=False, shell=True)
        for command in ("true", "exit 2"):
            session.exec(command)
        first, second = session.events(types=["exec"], limit=1)
        self.assertEqual((first["text"], second["data"]["exitCode"]), ("true", 2))
        self.assertEqual(next(session.stream_events(after=first["seq"])), second)

    def test_the_async_client(self):
        async def run():
            async with boxline.AsyncBoxline(base_url=BASE_URL) as client:
                session = await client.sessions.create(browser=False, shell=True)
                await session.files.write("a", "text")
                output = [piece async for piece in await session.exec_stream("cat a")]
                await session.release()
                return output

        self.assertEqual(asyncio.run(run()), [("stdout", "text")])


class Lacking(Case):
    def test_options_are_accepted_when_off_and_refused_when_on(self):
        off = {"block_ads": False, "cookie_banners": "off", "proxy": False}
        session = self.session(browser=False, shell=True, record_session=False, **off).update(**off)
        custom = {"type": "custom", "server": SITE, "username": "u", "password": "p", "ip": "sticky", "scope": "all"}
        self.assertEqual(session.set_proxy(custom).proxy["server"], SITE)
        self.assertIsNone(session.set_proxy(None).proxy)

        def refused(call, *args, **options):
            self.assert_fails("not_supported", 400, call, *args, **options)

        proxies = [True, {"type": "residential", "country": "US"}, [{"type": "none"}], {**custom, "ip": "rotating"}]
        both = [{"block_ads": True}, {"cookie_banners": "reject"}, {"captcha": "solve"}]
        for options in both + [{"proxy": proxy} for proxy in proxies]:
            refused(self.client.sessions.create, **options)
            refused(session.update, **options)
        refused(self.client.sessions.create, record_session=True)
        refused(self.client.sessions.create, browser_options={"mode": "realistic"})
        refused(self.client.sessions.create, shell=True, secrets=["A"])
        refused(self.client.sessions.list, sort="duration_desc")
        refused(self.client.sessions.list, offset=5)
        refused(session.exec, "true", shell="second")
        refused(session.exec_stream, "true", secrets=["A"])
        refused(session.step, "click", secrets=["A"])

    def test_the_hosted_services_other_routes_are_refused(self):
        client, session = self.client, self.session(browser=False)
        for call, *args in [
            (client.me,),
            (client.fetch, SITE),
            (client.screenshot, SITE),
            (client.pdf, SITE),
            (client.extract, SITE),
            (client.search, "tea"),
            (client.usage,),
            (client.stats,),
            (client.pricing,),
            (client.project.settings,),
            (client.api_keys.create,),
            (client.agent.models,),
            (client.crawl.get, "a"),
            (client.tasks.get, "a"),
            (client.secrets.get, "A"),
            (client.webhooks.list,),
            (client.extensions.list,),
            (client.contexts.delete_login, "a"),
            (session.rotate_proxy,),
            (session.run_script, "1"),
            (session.restart_shell,),
            (session.pages,),
            (session.recording,),
            (session.recording_frame, 0),
        ]:
            self.assert_fails("not_supported", 400, call, *args)


unittest.main()

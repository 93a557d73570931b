import json

import pyunwind
from tests.pseudo.firefox import JS_ENTRIES, NO_JIT, check_page, firefox, is_spinning, page_process
from tests.support.workloads import run_pyunwind, wait_until


def labels_of(frames):
    return [frame["name"] for frame in frames if frame["kind"] == "label"]


def test_a_stock_firefox_shows_its_labels_even_below_jit_code(tmp_path):
    with firefox(tmp_path) as browser:
        parent, page = (
            json.loads(run_pyunwind("dump", pid, "--json").stdout) for pid in (browser.pid, page_process(browser))
        )
    assert labels_of(parent["threads"][0]["frames"])[-1] == "XREMain::XRE_main"
    assert ["ThreadEventQueue::GetEvent::Wait"] in [labels_of(thread["frames"]) for thread in parent["threads"]]
    assert labels_of(page["threads"][0]["frames"])[-2:] == ["setTimeout handler", "XRE_InitChildProcess"]


def test_interpreted_js_lies_between_the_native_frames_and_labels(tmp_path):
    with firefox(tmp_path, NO_JIT, JS_ENTRIES) as browser, pyunwind.attach(page_process(browser)) as process:
        main = process.threads()[0]
        check_page(wait_until(lambda: is_spinning(main.stack())))

import json

import pyunwind
from tests.pseudo.firefox import JS_ENTRIES, NO_JIT, check_page, firefox, is_spinning, page_process
from tests.support.workloads import main_thread, run_pyunwind, wait_until


def labels_by_thread(pid):
    """A dump gives up on a thread that gets no CPU, or waits for a disk, for 2 s. So it may take another."""

    def once_the_main_thread_is_captured():
        threads = json.loads(run_pyunwind("dump", pid, "--json").stdout)["threads"]
        frames = {thread["tid"]: thread["frames"] for thread in threads if thread["reason"] != "not_captured"}
        return pid in frames and frames

    frames = wait_until(once_the_main_thread_is_captured)
    return {tid: [frame["name"] for frame in frames[tid] if frame["kind"] == "label"] for tid in frames}


def test_a_stock_firefox_shows_its_labels_even_below_jit_code(tmp_path):
    with firefox(tmp_path) as browser:
        page_pid = page_process(browser)
        parent, page = labels_by_thread(browser.pid), labels_by_thread(page_pid)
    assert parent[browser.pid][-1] == "XREMain::XRE_main"
    assert ["ThreadEventQueue::GetEvent::Wait"] in parent.values()
    assert page[page_pid][-2:] == ["setTimeout handler", "XRE_InitChildProcess"]


def test_interpreted_js_lies_between_the_native_frames_and_labels(tmp_path):
    with firefox(tmp_path, NO_JIT, JS_ENTRIES) as browser, pyunwind.attach(page_process(browser)) as process:
        main = main_thread(process)
        check_page(wait_until(lambda: is_spinning(main.stack())))

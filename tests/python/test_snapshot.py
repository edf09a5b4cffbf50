"""CUDA memory snapshots of every shape that PyTorch has written, through Python's own pickler."""

import json
import pickle
import pickletools
import subprocess

import pytest

MiB = 1 << 20
BASE = 0x7F00_0000_0000


def frames(*names):
    return [{"filename": file, "line": 0 if file == "??" else 7, "name": name} for file, name in names]


FORWARD = frames(
    ("??", "at::_ops::empty_strided::call(long)"),
    ("??", "at::_ops::addmm::call(at::Tensor const&)"),
    ("/env/site-packages/torch/nn/modules/linear.py", "forward"),
    ("/env/site-packages/einops/einops.py", "einsum"),
    ("/home/é/net.py", "forward"),
    ("/home/é/train.py", "<module>"),
)


def event(action, offset, size, **more):
    return {"action": action, "addr": BASE + offset, "size": size, "stream": 2**63 + 5, "frames": FORWARD, **more}


def block(size, state="active_allocated", **more):
    return {"size": size, "requested_size": size, "state": state, "frames": [], **more}


def segment(offset, blocks, **more):
    size = sum(each["size"] for each in blocks)
    return {"device": 0, "address": BASE + offset, "total_size": size, "stream": 2**63 + 5, "blocks": blocks, **more}


@pytest.fixture
def analyze(program, tmp_path):
    def run(snapshot, *words, protocol=4, refused=False):
        path = tmp_path / "run.pickle"
        path.write_bytes(snapshot if isinstance(snapshot, bytes) else pickle.dumps(snapshot, protocol))
        done = subprocess.run([program, "analyze", path, "--json", *words], capture_output=True, text=True, check=False)
        assert done.returncode == 2 * refused, done.stderr
        assert not refused or str(path) in done.stderr
        return done.stderr if refused else json.loads(done.stdout)

    return run


def long_run():
    """More than one batch of the pickler's, with a block that another stream holds while the next is allocated."""
    step = [
        event("alloc", 4 * MiB, 6 * MiB),
        event("free_requested", 4 * MiB, 6 * MiB),
        event("alloc", 10 * MiB, 3 * MiB),
        event("free_completed", 4 * MiB, 6 * MiB),
        event("free_requested", 10 * MiB, 3 * MiB),
        event("free_completed", 10 * MiB, 3 * MiB),
        event("annotate", 0, 0, user_metadata="x"),
    ]
    trace = [{**each, "time_us": 10**15 + index} for index, each in enumerate(step * 400)]
    return {
        "segments": [segment(0, [block(4 * MiB), block(16 * MiB, "inactive")], segment_pool_id=(0, 0))],
        "device_traces": [trace],
        "allocator_settings": {"PYTORCH_CUDA_ALLOC_CONF": "", "garbage_collection_threshold": 0.5, "x": None},
        "external_annotations": [{"stage": "START", "name": "## forward ##", "device": 0, "time_us": 10**15}],
    }


@pytest.mark.parametrize("protocol", [2, 3, 4, 5, "optimized"])
def test_every_protocol_reads_alike(analyze, protocol):
    data = pickletools.optimize(pickle.dumps(long_run())) if protocol == "optimized" else long_run()
    found = analyze(data, protocol=protocol)
    assert (found["peak_bytes"], found["max_reserved_bytes"]) == (13 * MiB, 20 * MiB)
    assert found["replay"]["same_address"] == found["replay"]["requests"] == 800
    assert found["moment"].endswith("during ## forward ##")
    new, old = found["alive"]
    assert (new["where"], new["caller"], new["operator"]) == ("net.py:7 forward", "train.py:7", "addmm")
    assert (new["activity"], new["count"], old["bytes"]) == ("Forward", 2, 4 * MiB)
    assert "/home/é/net.py:7 forward" in new["stack"]


def test_frees_that_were_skipped_or_of_the_oldest_kind(analyze):
    for kind in ("free_requested", "free_completed", "free"):
        trace = [event("alloc", 0, MiB), event(kind, 0, MiB), event("alloc", MiB, MiB), event(kind, MiB, MiB)]
        found = analyze({"segments": [segment(0, [block(2 * MiB, "inactive")])], "device_traces": [trace]})
        assert found["peak_bytes"] == MiB


def test_segments_alone_with_the_oldest_blocks(analyze):
    old = {"size": 512, "state": "active_allocated", "history": [{"real_size": 100, "frames": FORWARD}]}
    found = analyze([segment(0, [old, block(2 * MiB - 512, "inactive")], segment_type="small")])
    assert (found["peak_bytes"], found["alive"][0]["where"]) == (100, "net.py:7 forward")
    assert found["cache"]["stranded_bytes"] == 2 * MiB - 512
    assert "no history" in found["notes"][0]


def test_expandable_segments_grow_and_lose_their_middle(analyze):
    page = 20 * MiB
    trace = [
        event("segment_map", page, 3 * page),
        event("alloc", page, 2 * page),
        event("alloc", 3 * page, page - MiB),
        event("free_completed", page, 2 * page),
        event("segment_unmap", page, 2 * page),
    ]
    ends = [(0, [block(page)]), (3 * page, [block(page - MiB), block(MiB, "inactive")])]
    found = analyze({"segments": [segment(*each, is_expandable=True) for each in ends], "device_traces": [trace]})
    assert (found["peak_bytes"], found["max_reserved_bytes"]) == (4 * page - MiB, 4 * page)
    assert [(each["bytes"], each["free_bytes"]) for each in found["cache"]["segments"]] == [(4 * page, MiB)]
    assert found["expandable_reserved_bytes"] is None


@pytest.mark.parametrize(("size", "free", "cause"), [(900, 100, "full"), (900, 5000, "cap"), (2**42, 100, "full")])
def test_the_gpu_that_failed_comes_first(analyze, size, free, cause):
    oom = {"action": "oom", "size": size * MiB, "device_free": free * MiB, "stream": 0, "frames": FORWARD}
    data = {
        "segments": [segment(0, [block(500 * MiB)]), segment(0, [block(100 * MiB)], device=2)],
        "device_traces": [[], [], [oom], []],
    }
    found = analyze(data)
    assert (found["gpu"], found["failures"][0]["cause"]) == (2, cause)
    assert analyze(data, "--gpu=0")["peak_bytes"] == 500 * MiB
    assert "only on 0, 2" in analyze(data, "--gpu=1", refused=True)


def test_memory_that_went_elsewhere_during_the_history(analyze):
    oom = {"action": "oom", "size": 2000 * MiB, "device_free": 10 * MiB}
    trace = [event("segment_free", 1000 * MiB, 8000 * MiB), oom]
    found = analyze({"segments": [segment(0, [block(500 * MiB)])], "device_traces": [trace]})
    assert found["failures"][0]["cause"] == "other-process"


@pytest.mark.parametrize("protocol", [2, 4])
def test_code_is_refused_and_not_run(analyze, tmp_path, protocol):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    assert "import or call" in analyze({**long_run(), "more": Touch()}, protocol=protocol, refused=True)
    assert not (tmp_path / "ran").exists()


def test_other_pickles_are_refused_with_the_cause(analyze):
    loop = []
    loop.append(loop)
    shared = [segment(0, [block(512)] * 3000)] * 3000
    for data, words in [
        ({"weights": [1.0]}, "no 'segments'"),
        (loop, "not a CUDA memory snapshot"),
        ({"segments": [], "device_traces": [[]]}, "empty"),
        ({"segments": shared}, "repeats its parts"),
        ([segment(0, [block(512)], total_size=-1)], "'total_size'"),
        (pickle.dumps(long_run())[:-100], "ends early"),
    ]:
        assert words in analyze(data, refused=True)
    assert "for a model" in analyze(long_run(), "--optimizer=sgd", refused=True)

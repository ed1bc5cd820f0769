"""Only the first test runs without torch, and only the second without a GPU."""

import gc
import io

import numpy as np
import nvc
import pytest
from conftest import GOLDEN
from nvc import _engine, _native

PYRAMID = GOLDEN / "v2_pyramid.nvc"


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("there is no GPU")
    return module


def test_a_device_array_shares_its_memory_and_keeps_it_alive():
    buffer = _native.Buffer(_engine.shared_engine(_engine.Device(None, 1), None), 48)
    address, cpu = buffer.address, (1, 0)
    shared = np.from_dlpack(nvc.DeviceArray(buffer, (2, 3, 4), np.dtype("u2"), cpu).transpose((2, 0, 1)))
    del buffer
    gc.collect()
    assert (shared.ctypes.data, shared.shape, shared.strides) == (address, (4, 2, 3), (2, 24, 8))
    assert _native.Buffer(_engine.shared_engine(_engine.Device(None, 1), None), 48).address != address
    assert _native.Borrowed(shared.copy().__dlpack__()).describe()[1:] == ([4, 2, 3], [12, 6, 2], 2)


def test_a_data_loader_takes_a_decoder_as_its_data_set():
    data = pytest.importorskip("torch.utils.data")
    video = nvc.VideoDecoder(PYRAMID, num_threads=1)
    assert np.array_equal(video[:], np.concatenate(list(data.DataLoader(video, batch_size=4, num_workers=2))))


@pytest.mark.parametrize("name", ["v2_pyramid", "odd_10bit"])
def test_gpu_frames_are_the_cpus(torch, name):
    path = GOLDEN / f"{name}.nvc"
    for options in ({}, {"output": "rgba", "dtype": np.uint16, "dimension_order": "NHWC"}):
        expected, video = (
            nvc.VideoDecoder(path, **options)[:],
            nvc.VideoDecoder(path, device="cuda", **options),
        )
        batch = torch.from_dlpack(video[:])
        assert batch.is_cuda and np.array_equal(batch.cpu(), expected)
        assert np.array_equal([torch.from_dlpack(frame).cpu().numpy() for frame in video], expected)
        assert np.array_equal(
            nvc.VideoDecoder(path, device="cuda", to_host=True, **options)[::-2], expected[::-2]
        )
    planes = (nvc.VideoDecoder(path, device=device, output="planes")[1:] for device in ("cuda", "cpu"))
    for found, expected in zip(*planes, strict=True):
        assert np.array_equal(torch.from_dlpack(found).cpu(), expected)


def test_memory_outlasts_the_consumers_work(torch):
    video, expected = nvc.VideoDecoder(PYRAMID, device="cuda"), nvc.VideoDecoder(PYRAMID)[:4]
    copies = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for index in range(4):
            frame = torch.from_dlpack(video[index])
            torch.cuda._sleep(50_000_000)
            copies.append(frame.clone())
            del frame
        assert np.array_equal(torch.stack(copies).cpu(), expected)


def test_the_encoder_takes_tensors_that_are_still_being_written(torch):
    def encoded(frames, device):
        file = io.BytesIO()
        with nvc.VideoEncoder(file, 25, preset="fast", device=device) as encoder:
            encoder.write(frames())
        return file.getvalue()

    def late():
        frames = torch.zeros_like(on_gpu, memory_format=torch.contiguous_format)
        torch.cuda._sleep(200_000_000)
        return frames.copy_(on_gpu)

    on_host = nvc.VideoDecoder(PYRAMID)[:3]
    on_gpu = torch.from_numpy(on_host).cuda()
    expected = encoded(lambda: on_host, "cpu")
    assert encoded(lambda: on_host, "cuda") == expected
    assert encoded(lambda: nvc.VideoDecoder(PYRAMID, device="cuda")[:3], "cuda") == expected
    with torch.cuda.stream(torch.cuda.Stream()):
        assert encoded(late, "cuda") == expected

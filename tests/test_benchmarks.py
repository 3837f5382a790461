"""That the benchmarks run, and count what they should. No test looks at a time."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import confidence, pretrained
from benchmarks.flops import count_gflop
from benchmarks.scale.inputs import write_inputs
from benchmarks.standard import Work, generate_captions, read_captions
from cvlnm.data.visual_genome import FILES, read_visual_genome
from cvlnm.files.text import write_json
from cvlnm.language.conceptnet_sources import english_edges
from cvlnm.models.products import Linear, one_pass
from tests.helpers.caption_files import read_photos
from tests.helpers.captioners import save_captioner
from tests.helpers.grid_models import save_photos
from tests.helpers.kernels import count_step
from tests.helpers.toy_training import CPU


@pytest.mark.slow
def test_the_report_has_its_promised_shape():
    options = ["--model", "att2in", "--work", "scst", "--rounds", "1", "--json"]
    command = [sys.executable, "-m", "benchmarks", *options]
    report = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    assert report.keys() == {"ceiling_gflops", "precision", "cases"}
    (case,) = report["cases"]
    assert (case["model"], case["work"]) == ("att2in", "scst")
    assert all(case[key] > 0 for key in ("seconds", "baseline_seconds", "gflop", "peak_mb"))


def test_a_file_gives_the_captions_of_the_photos_that_have_five(tmp_path):
    captions = [{"image_id": i // 6, "caption": f"Dog {i // 6} runs."} for i in range(14)]
    write_json(file := tmp_path / "captions.json", {"annotations": captions})
    tokens = sorted(photo.tokens for photo in Work("updown", file, CPU).photos)
    assert tokens == [[["dog", number, "runs"]] * 5 for number in "01"]


def test_generated_captions_are_as_long_as_cocos(shared_data):
    real, generated = (
        np.array([len(text.split()) for texts in captions for text in texts])
        for captions in (
            read_captions(shared_data / "coco/captions_val2017_full.json"),
            generate_captions(2000),
        )
    )
    for statistic in (np.mean, np.std, partial(np.quantile, q=0.98)):
        assert statistic(generated) == pytest.approx(statistic(real), rel=0.07)


def test_products_are_counted_whichever_kernel_takes_them():
    layer, x = Linear(300, 200), torch.randn(50, 300, requires_grad=True)

    def step():
        with one_pass(layer, torch.float32):
            y = layer(x)
        y.sum().backward()

    assert count_gflop(step) == pytest.approx(3 * 2 * 50 * 300 * 200 / 1e9)


def test_the_scale_benchmarks_inputs_have_the_real_proportions(tmp_path):
    write_inputs(tmp_path, share=0.001)
    photos = read_photos(tmp_path / "captions.json")
    assert Counter(photo.split for photo in photos) == {"train": 113, "val": 5, "test": 5}
    assert all(len(p.tokens) == 5 and (tmp_path / "photos" / p.file).exists() for p in photos)
    images = read_visual_genome([tmp_path / "visual_genome" / file for file in FILES], {})
    assert (len(images), sum(len(image.regions) for image in images)) == (108, 3797)
    assert len(list(english_edges(tmp_path / "conceptnet.csv.gz"))) == 3000


@pytest.mark.slow
@pytest.mark.parametrize(("work", "at_first_release"), [("xe", 10_522), ("scst", 12_897)])
def test_a_step_has_at_most_half_the_kernels_of_the_first_release(work, at_first_release):
    assert at_first_release / 4 < count_step("cvlnm", work, compiles=True) <= at_first_release / 2


@pytest.fixture
def small_flickr8k(tmp_path):
    names = [photo.name for photo in save_photos(tmp_path / "images", 5)]
    rows = (
        f"{x}#{n}\tA dog number {i + n} runs .\n" for i, x in enumerate(names) for n in range(5)
    )
    (tmp_path / "Flickr8k.token.txt").write_text("".join(rows))
    (tmp_path / "Flickr_8k.devImages.txt").write_text("\n".join(names))
    ratings = (f"{x}\t{names[0]}#{n}\t{1 + n}\t2\t2\n" for x in names for n in range(3))
    (tmp_path / "ExpertAnnotations.txt").write_text("".join(ratings))
    return tmp_path


def test_a_captioner_is_timed_against_plain_transformers(small_flickr8k, capsys):
    folder = small_flickr8k
    toy = save_captioner(folder / "toy")
    pretrained.main(toy, folder / "Flickr8k.token.txt", folder / "images", photos=2, rounds=1)
    rows = capsys.readouterr().out.splitlines()[-3:]
    assert all(float(row.rpartition(", ")[2]) > 0 for row in rows)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Random weights give constant scores.
def test_the_confidence_is_checked_on_every_rated_caption(small_flickr8k, capsys):
    confidence.main(save_captioner(small_flickr8k / "toy"), small_flickr8k)
    assert "Flickr8k-Expert's 15 captions of 5 photos" in capsys.readouterr().out

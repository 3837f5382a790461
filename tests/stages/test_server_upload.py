from zipfile import ZipFile

import pytest

from cvlnm.data.photos import Photo, save_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.publishing.server_upload import write_upload


def publish(folder, experiment, captioned):
    photos, captions, upload = folder / "photos.json", folder / "captions.json", folder / "up.zip"
    save_photos(photos, [Photo(i, f"{i}.jpg", "test", [], []) for i in (1, 2)])
    write_json(captions, [{"image_id": i, "caption": "a dog"} for i in captioned])
    write_upload(upload, experiment, [photos] * 2, [captions] * 2)
    with ZipFile(upload) as written:
        return written.namelist()


def test_the_experiments_name_stays_one_field_of_the_files_names(tmp_path):
    assert publish(tmp_path, "my_run 2", [1, 2]) == [
        "captions_val2014_my-run-2_results.json",
        "captions_test2014_my-run-2_results.json",
    ]


def test_an_incomplete_upload_is_refused(tmp_path):
    with pytest.raises(CvlnmError, match=r"all of val2014.*1 of its photos, such as 2\.jpg"):
        publish(tmp_path, "cvlnm", [1])

"""Tests that a form which comes back with an error still has its uploads."""

import gzip
import os
from hashlib import sha256

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile as Upload

from arena import models
from matches.models import Match
from registry.models import Book, Engine, Source
from tests.arena.admin.pages import text_of


def kept_files(home):
    return [path for path in (home / "tmp").rglob("*") if path.is_file()]


@pytest.mark.parametrize("in_memory", [10**6, 0])
@pytest.mark.parametrize("wrong", ["many", -1])
def test_a_book_outlasts_two_refusals(show, settings, home, in_memory, wrong):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = in_memory
    book = Upload("<my> book.pgn.gz", gzip.compress(b"1. e4 e5 *\n\n1. d4 d5 *\n"))
    page = show(Book, "upload").send(file=book, plies=wrong, pool="default").send()
    assert "Keep <my> book.pgn.gz" in text_of(page)
    assert len(kept_files(home)) == 1
    assert "has 2 openings" in page.send(plies=1).text


def test_a_book_that_was_read_before_its_refusal_is_kept_whole(show):
    page = show(Book, "upload").send(file=Upload("b.pgn", b"1. Ke4"), pool="default")
    assert "line 1" in page.send().text
    assert "has 1 opening" in page.send(file=Upload("c.pgn", b"1. e4")).text


def test_a_record_outlasts_a_wrong_result_in_a_report_and_in_a_correction(pool, show):
    pool.schedule(2)
    match = Match.objects.first()
    page = show(match, "report").send(result="draw", pgn=Upload("g", b"1. e4 1-0"))
    assert "contradicts" in page.text
    page.send(result="white")
    assert "1. e4" in pool("show", match.pk).out
    page = show(match, "correct").send(result="draw", reason="x", pgn=Upload("g", b"1. d4 0-1"))
    page.send(result="black")
    assert "1. d4" in pool("show", match.pk).out


def test_a_tunings_file_outlasts_a_missing_number(pool, show):
    file = Upload("p.txt", b"Hash, int, 6, 1, 20, 2, 0.02")
    page = show(models.Test, "tune").send(engine="a", games="x", file=file)
    assert "Started tuning" in text_of(page.send(games=2))


def test_a_sources_files_add_up_and_one_can_be_dropped(show, tiny):
    page = show(Source, "add_source").send(uploads=[Upload("a", b"1"), Upload("b", b"2")])
    page = page.send(uploads=[Upload("a", b"3"), Upload("c", b"4")])
    kept = page.fields["kept-uploads"]
    assert sorted(value[-1] for value in kept) == ["a", "b", "c"]
    page.fields["kept-uploads"] = [value for value in kept if value[-1] != "b"]
    build = "make EXE={out} A={artifact:a} C={artifact:c}"
    assert "Added source" in text_of(page.send(name="mine", repo=tiny, build=build))
    newest = {"a": sha256(b"3").hexdigest(), "c": sha256(b"4").hexdigest()}
    assert Source.objects.get().files == newest


def test_an_old_file_is_deleted_and_its_form_is_not_carried_out_without_it(show, home):
    page = show(Engine, "register").send(command="x", uploads=Upload("net", b"weights"))
    [kept] = kept_files(home)
    os.utime(kept, (0, 0))
    assert "Choose net again" in page.send(id="new", apply="regardless").text
    assert (kept_files(home), Engine.objects.filter(pk="new").exists()) == ([], False)


def test_a_kept_file_is_its_own_users(show, browser):
    page = show(Book, "upload").send(file=Upload("b.pgn", b"1. e4"), plies="x", pool="default")
    page.client = browser("maintainer")
    assert "Choose b.pgn again" in page.send(plies="").text

"""Tests that pages offer only possible actions, prefill their forms, and say what will stop."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from arena.admin import links
from matches.models import Run
from registry.models import Book, Engine, Event, Pool
from tests.arena.admin.pages import buttons_of, links_in, text_of
from tests.matches.play import start, strength_tests


def test_no_button_can_only_be_refused(pool, browser):
    pool("pool", "update", "default", "--champion", "a")
    pool("pool", "create", "empty")
    client, empty = browser("operator"), Pool.objects.get(name="empty")
    gate = "Gate against the champion"
    assert gate in buttons_of(client.get(links.page("engine", "b")))
    assert gate not in buttons_of(client.get(links.page("engine", "a")))
    assert buttons_of(client.get(links.page_of(empty))) == []
    assert buttons_of(client.get(links.listing("run", pool__id__exact=empty.pk))) == []
    run = start(2, engine="c", size=1)
    pool("disable", "c", "--abort-open")
    assert "Resume" not in buttons_of(client.get(links.page_of(run)))
    for id in "bc":
        pool("disable", id)
    for address in ("/admin/", links.listing("batch"), links.listing("test")):
        assert buttons_of(client.get(address)) == []
    assert buttons_of(client.get(links.listing("run"))) == ["Self-play"], "it takes one engine"


@pytest.mark.parametrize(
    "label", ["Register an engine", "Upload a book", "Schedule a batch", "Rate"]
)
def test_a_form_starts_on_the_pool_that_the_user_came_from(pool, browser, label):
    pool("pool", "create", "other", "--game", "chess")
    for id in "xy":
        pool("register", id, "--command", id, "--pool", "other")
    client, other = browser("maintainer"), Pool.objects.get(name="other")
    pool("register", "latest", "--command", "z")
    origins = [links.page_of(other)]
    origins += [
        links.listing(kind, pool__id__exact=other.pk) for kind in ("engine", "batch", "run")
    ]
    offered = [links_in(client.get(address)) for address in origins]
    forms = [client.get(found[label]).context["form"] for found in offered if label in found]
    assert {form["pool"].value() for form in forms} == {"other"}
    new_test = client.get(offered[0]["New test"]).context["form"]
    assert [id for id, _ in new_test.fields["new"].choices] == ["", "x", "y"]


def test_pausing_says_which_runs_will_wait(act):
    first, second = start(4), start(4)
    assert f"so run {second.pk} will wait too" in text_of(act(first, "pause", button=None))
    assert "nothing else stops" in act(second, "pause", button=None)


def test_disabling_says_what_will_stop(pool, act):
    pool("compare", "a", "b", "--sprt", 0, 5, "--detach")
    pool("compare", "a", "c", "--games", 2, "--detach")
    focused, _ = start(9, engine="a", rated=False), start(9)
    warning = f"comparison {strength_tests().last().pk} and run {focused.pk} will stop once"
    assert warning in text_of(act(Engine.objects.get(pk="a"), "disable", button=None))
    assert "no run or test depends on it" in act(Engine.objects.get(pk="c"), "disable", button=None)


def test_a_refusal_names_the_field_by_its_label(act):
    page = text_of(act(Run, "start_run", games=2, pool="default", tc="fast"))
    assert "Clock (seconds)" in page
    assert "“Clock” fast is not a time control" in page


def test_books_of_one_name_are_told_apart_and_put_to_use(act, browser):
    act(Book, "upload", pool="", file=SimpleUploadedFile("b.pgn", b"1. e4"))
    assert "book" not in Pool.objects.get().conditions
    act(Book, "upload", pool="default", file=SimpleUploadedFile("b.pgn", b"1. c4\n1. d4"))
    stored, used = Book.objects.filter(name="b.pgn")
    assert Pool.objects.get().conditions == {"book": used.pk}

    client = browser("maintainer")
    choices = client.get(links.new("run", "start_run")).context["form"].fields["book"].choices
    assert len({label for _, label in choices if "b.pgn" in label}) == 2
    assert links_in(client.get(links.page_of(Pool.objects.get())))[used.label]
    listed = client.get(links.listing("book")).context["cl"].result_list
    assert {book: len(book.used_by) for book in listed if book.name == "b.pgn"} == {
        stored: 0,
        used: 1,
    }
    assert "Use in pool" not in buttons_of(client.get(links.page_of(used)))

    act(stored, "use", pool="default")
    assert Pool.objects.get().conditions == {"book": stored.pk}
    assert Event.objects.first().detail == f"book from {used.label} to {stored.label}"


def test_the_built_in_book_lists_the_pools_that_name_no_other(pool, browser):
    pool("pool", "update", "default", "--reset-conditions")
    pool.schedule(1, "--depth", 1)
    assert browser("viewer").get(links.page_of(Book.objects.get())).context["pools"] == [
        Pool.objects.get()
    ]


def test_without_an_origin_a_form_does_not_start_on_an_empty_pool(arena, show):
    for name in ("one", "two"):
        arena("pool", "create", name)
        arena("register", f"in-{name}", "--command", "x", "--pool", name)
    assert show(Run, "start_run").fields["pool"] == ["two"]


def test_a_first_engine_of_ones_own_does_not_join_the_samples(arena, show):
    arena("pool", "create", "demo")
    arena("register", "sample", "--command", "x", "--pool", "demo")
    assert show(Engine, "register").fields["pool"] == ["default"]


def test_disabling_several_says_what_they_stop_together(act):
    run = start(9)
    page = text_of(act(list(Engine.objects.filter(pk__in=["a", "b"])), "disable", button=None))
    assert f"run {run.pk} will stop once" in page
    assert "no run or test depends on it" not in page


def test_a_refusal_names_books_by_name(pool, tmp_path):
    for name, moves in (("king.pgn", "1. e4"), ("queen.pgn", "1. d4")):
        (tmp_path / name).write_text(moves)
    pool.schedule(2, "--openings", "king.pgn")
    refusal = pool.refused("resume", "--detach", "--openings", "queen.pgn")
    king, queen = Book.objects.order_by("id")
    assert f"the opening book is {king.label}, not {queen.label}." in refusal

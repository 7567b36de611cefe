"""Tests that a compiled query caches its SQL, but neither its rows nor its connection."""

import threading

import pytest
from django.db import connection

from registry.models import Pool
from registry.models.compiled import compiled, matching


def test_a_query_is_built_once_and_its_rows_are_read_anew(db):
    built = []

    @compiled
    def named(prefix):
        built.append(prefix)
        return Pool.objects.filter(name__startswith=prefix)

    assert named("x") == []
    Pool.objects.create(name="x2")
    Pool.objects.create(name="x1", conditions={"nodes": 1})
    named("x")[0].conditions["nodes"] = 2
    assert [(one.name, one.conditions) for one in named("x")] == [("x1", {"nodes": 1}), ("x2", {})]
    assert (named("y"), built) == ([], ["x", "y"])


def test_a_lookup_among_no_values_finds_nothing_every_time(db, django_assert_num_queries):
    with django_assert_num_queries(0):
        assert [matching(Pool, pk__in=frozenset()) for _ in range(2)] == [[], []]


@pytest.mark.django_db(transaction=True)
def test_each_thread_reads_through_its_own_connection():
    pool, found = Pool.objects.create(name="x"), []

    def read():
        found.extend(matching(Pool, name="x"))
        connection.close()

    found.extend(matching(Pool, name="x"))
    thread = threading.Thread(target=read)
    thread.start()
    thread.join()
    assert found == [pool, pool]

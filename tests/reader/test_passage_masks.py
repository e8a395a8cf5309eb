import numpy as np

from packhouse.core import times
from packhouse.reader import Caller, Reader
from packhouse.reader.passage_masks import MaskCache, read_only


def test_only_a_mask_that_cannot_change_is_cached():
    cache, changing = MaskCache(3), np.array([True, False, False])
    view = read_only(changing[:])
    assert [cache.get(mask, np.count_nonzero) for mask in (changing, view)] == [1, 1]
    changing[1] = True
    assert [cache.get(mask, np.count_nonzero) for mask in (changing, view)] == [2, 2]
    fixed = read_only(changing.copy())
    assert cache.get(fixed, np.copy) is cache.get(fixed, np.copy) is not cache.get(fixed, np.copy, "another")


def test_a_mask_is_shared_until_the_audience_or_the_passages_differ(store):
    release = Reader(store.root).release()

    def searchable(as_of=None, **claims):
        with release.view(Caller(claims), as_of) as view:
            return view.searchable()

    public, internal = searchable(customer="ann"), searchable(clearance="INTERNAL")
    assert searchable(customer="bo", roles="support") is public
    assert internal.sum() == public.sum() + 1
    born = int(release.graph.passages[:, 2].max())
    assert searchable(times.rfc3339(born)).sum() > searchable(times.rfc3339(born - 10**6)).sum()
    release.journal.append("erasure", [(release.journal.keyed_hash("doc:internal/notes.txt"), "")])
    assert searchable(clearance="INTERNAL").tolist() == public.tolist()

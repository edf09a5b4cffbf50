#include "analysis/buffers/pool.h"

#include <QTest>
#include <list>
#include <map>
#include <set>

#include "analysis/buffers/block_pool.h"
#include "analysis/support/dice.h"
#include "tests/support/random_step.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class PoolTest : public QObject {
    Q_OBJECT

    static constexpr Bytes MiB = 1 << 20;

    /// The caching allocator's rules on a plain list of blocks in order of address.
    struct NaiveCache {
        struct Block {
            int segment;
            Bytes size;
            bool small;
            int owner = -1;
        };
        std::list<Block> blocks;

        void allocate(int owner, Bytes size, Bytes limit) {
            const bool small = size <= MiB;
            auto best = blocks.end();
            for (auto block = blocks.begin(); block != blocks.end(); ++block) {
                const bool serves = block->owner < 0 && block->small == small && block->size >= size;
                if (serves && (best == blocks.end() || block->size < best->size)) best = block;
            }
            if (best == blocks.end()) {
                const Bytes segment = small             ? 2 * MiB
                                      : size < 10 * MiB ? 20 * MiB
                                                        : ((size - 1) / (2 * MiB) + 1) * 2 * MiB;
                if (reserved() + segment > limit) {
                    const std::list<Block> all = blocks;
                    blocks.remove_if([&](const Block& block) {
                        return block.owner < 0 && std::ranges::count(all, block.segment, &Block::segment) == 1;
                    });
                }
                best = blocks.insert(blocks.begin(), {owner, segment, small});
            }
            if (best->size - size > (small ? 0 : MiB)) {
                blocks.insert(std::next(best), {best->segment, best->size - size, small});
                best->size = size;
            }
            best->owner = owner;
        }

        void release(int owner) {
            std::ranges::find(blocks, owner, &Block::owner)->owner = -1;
            for (auto block = blocks.begin(), next = std::next(block); next != blocks.end(); next = std::next(block)) {
                if (block->owner < 0 && next->owner < 0 && block->segment == next->segment) {
                    block->size += next->size;
                    blocks.erase(next);
                } else {
                    ++block;
                }
            }
        }

        Bytes reserved() const {
            Bytes sum = 0;
            for (const Block& block : blocks) sum += block.size;
            return sum;
        }
    };

private Q_SLOTS:
    void segmentsHavePyTorchsSizes() {
        const std::array<Bytes, 3> cases[]{{1, 512, 2 * MiB},
                                           {MiB, MiB, 2 * MiB},
                                           {MiB + 1, MiB + 512, 20 * MiB},
                                           {10 * MiB, 10 * MiB, 10 * MiB},
                                           {10 * MiB + 512, 10 * MiB + 512, 12 * MiB},
                                           {11 * MiB, 12 * MiB, 12 * MiB}};
        for (const auto& [asked, allocated, reserved] : cases) {
            const auto pool = makeCachingAllocator(unlimitedBytes);
            pool->allocate(asked);
            QCOMPARE(pool->allocated, allocated);
            QCOMPARE(pool->reserved, reserved);
        }
    }

    void theCacheAgreesWithANaiveOne() {
        Dice dice(1);
        for (const Bytes limit : {unlimitedBytes, 200 * MiB}) {
            const auto pool = makeCachingAllocator(limit);
            NaiveCache naive;
            std::vector<std::pair<int, int>> held;
            for (int request = 0; request < 3000; ++request) {
                if (dice.below(60) < std::ssize(held)) {
                    const auto gone = held.begin() + dice.below(held.size());
                    naive.release(gone->first);
                    pool->release(gone->second);
                    held.erase(gone);
                } else {
                    const Bytes size = Bytes{512} * dice.between(1, 5) << dice.below(15);
                    naive.allocate(request, size, limit);
                    held.emplace_back(request, pool->allocate(size));
                }
                QCOMPARE(pool->reserved, naive.reserved());
            }
            QCOMPARE(pool->flushes > 0, limit != unlimitedBytes);
        }
    }

    void aLongFreeListAgreesWithASet() {
        Dice dice(2);
        FreeList list;
        std::set<FreeList::Entry> set;
        for (int turn = 0; turn < 9000; ++turn) {
            const FreeList::Entry entry{dice.below(20), dice.below(1000), turn};
            const FreeList::Place place = list.find(entry);
            const auto expected = set.lower_bound(entry);
            QVERIFY(expected == set.end() ? list.at(place) == nullptr : *list.at(place) == *expected);
            if (expected != set.end() && std::next(expected) != set.end())
                QVERIFY(*list.at(list.after(place)) == *std::next(expected));
            // It grows to many rows, and then empties.
            if (dice.below(5) < (turn < 3000 ? 4 : 1)) {
                list.insert(entry);
                set.insert(entry);
            } else if (!set.empty()) {
                const auto gone = expected != set.end() ? expected : set.begin();
                list.erase(list.find(*gone));
                set.erase(gone);
            }
            QCOMPARE(list.size(), set.size());
            QCOMPARE(list.largest(), set.empty() ? 0 : set.rbegin()->size);
        }
    }

    void anExpandableMissTakesTheLowestPlace() {
        Dice dice(3);
        const auto pool = makeExpandablePool(0);      // Every miss flushes, which leaves many gaps.
        std::map<Bytes, std::pair<Bytes, int>> held;  // By address: the end, and the handle.
        for (int request = 0; request < 6000; ++request) {
            if (dice.below(400) < std::ssize(held)) {
                const auto gone = std::next(held.begin(), dice.below(held.size()));
                pool->release(gone->second.second);
                held.erase(gone);
                continue;
            }
            const Bytes size = MiB * dice.between(2, 120);
            Bytes lowest = 0;
            for (auto block = held.begin(); block != held.end() && block->first - lowest < size; ++block)
                lowest = block->second.first;
            const int misses = pool->misses, handle = pool->allocate(size);
            if (pool->misses > misses) QCOMPARE(pool->addressOf(handle), lowest);
            held[pool->addressOf(handle)] = {pool->addressOf(handle) + size, handle};
        }
        QVERIFY(pool->misses > 100);
    }

    void aLimitFreesOnlyWholeSegments() {
        const auto pool = makeCachingAllocator(100 * MiB);
        pool->release(pool->allocate(60 * MiB));
        pool->release(pool->allocate(70 * MiB));
        QCOMPARE(pool->reserved, 70 * MiB);
        pool->allocate(2 * MiB);
        pool->allocate(80 * MiB);
        QCOMPARE(pool->reserved, 150 * MiB);
        QCOMPARE(pool->largestFreeBlock(), 68 * MiB);
    }

    void sizeClassesRoundUpAndKeepToTheirLimit() {
        const auto pool = makeSizeClassPool({4, 6 * MiB}, unlimitedBytes);
        const std::array handles{pool->allocate(4 * MiB + 1), pool->allocate(5 * MiB)};
        QCOMPARE(pool->allocated, 10 * MiB);
        for (const int handle : handles) pool->release(handle);
        QCOMPARE(pool->reserved, 5 * MiB);
        pool->allocate(5 * MiB - 1);
        QCOMPARE(pool->misses, 2);
    }

    void everyPoolHoldsTheStepsPeak() {
        for (int seed = 0; seed < 30; ++seed) {
            const EvaluatedStep model = randomStep(seed, 30);
            for (const PoolKind kind : poolKinds) {
                const PoolReport report = simulatePool(model.step, model.evaluation.schedule, kind);
                QVERIFY(report.allocatedBytes >= model.evaluation.peakBytes);
                QVERIFY(report.fits && report.reservedBytes >= report.allocatedBytes);
                for (int run = 0; run < model.uses.runs(); ++run)
                    QVERIFY(report.reserved[run] >= model.evaluation.totalAt(run));
                QVERIFY(kind != PoolKind::ClassesForSpeed || report.hitRate == 1);
                QVERIFY(
                    !simulatePool(model.step, model.evaluation.schedule, kind, model.evaluation.peakBytes - 1).fits);
            }
        }
    }
};

TIDEMARK_SUITE(PoolTest)

}  // namespace tidemark::test

#include "pool_test.moc"

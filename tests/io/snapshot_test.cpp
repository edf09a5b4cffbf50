#include <QTest>
#include <numeric>

#include "analysis/snapshot/failure.h"
#include "analysis/snapshot/occupancy.h"
#include "analysis/snapshot/overlay.h"
#include "analysis/support/dice.h"
#include "src/io/devices.h"
#include "src/io/snapshot/snapshot_file.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/snapshot_writer.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class SnapshotTest : public QObject {
    Q_OBJECT

    static constexpr Bytes MiB = 1 << 20, GiB = 1 << 30;

    static snapshot::Study studyOf(const SnapshotWriter& run, std::size_t mostEvents = SIZE_MAX) {
        return snapshot::Study(snapshot::parseSnapshot(run.pickled(mostEvents)));
    }

    /// Sizes of every class on two streams. With whole units, no block has a rest that a later history could not see.
    static SnapshotWriter randomRun(int seed, Bytes largeUnit) {
        Dice dice(seed);
        SnapshotWriter run;
        std::vector<Bytes> held;
        for (int i = 0; i < 300; ++i) {
            if (dice.below(60) == 0) run.emptyCache();
            if (held.empty() || dice.below(100) < 55) {
                const Bytes large = (1 + dice.below(30 * MiB) / largeUnit) * largeUnit;
                held.push_back(
                    run.allocate(dice.below(2) == 0 ? 1 + dice.below(MiB) : large, {"a.py:1:f"}, dice.below(2)));
            } else {
                std::swap(held[dice.below(static_cast<int>(held.size()))], held.back());
                run.release(held.back());
                held.pop_back();
            }
        }
        return run;
    }

    static snapshot::Failure failureOf(const SnapshotWriter& run, const std::optional<Device>& card = {}) {
        const snapshot::Study study = studyOf(run);
        return explainFailure(study.worst().history, 0, study.worst().expandable, card);
    }

private slots:
    void anyEndOfAHistoryGivesTheBytesThatWereThere() {
        for (int seed = 0; seed < 6; ++seed) {
            const SnapshotWriter run = randomRun(seed, 1);
            for (const std::size_t kept :
                 {std::size_t{0}, std::size_t{1}, std::size_t{150}, run.requestedAfter.size() - 1}) {
                const snapshot::Study study = studyOf(run, kept);
                const snapshot::History& history = study.worst().history;
                QCOMPARE(history.requested, std::vector(run.requestedAfter.end() - kept - 1, run.requestedAfter.end()));
                QCOMPARE(history.reserved, std::vector(run.reservedAfter.end() - kept - 1, run.reservedAfter.end()));
                for (int moment = 0; moment < history.moments(); moment += 17) {
                    Bytes covered = 0, used = 0;
                    for (const snapshot::SegmentUse& segment : occupancyAt(history, moment).segments) {
                        for (const snapshot::Piece& piece : segment.pieces) {
                            covered += piece.size;
                            used += piece.allocation < 0 ? 0 : history.allocations[piece.allocation].requested;
                        }
                    }
                    QCOMPARE(covered, history.reserved[moment]);
                    QCOMPARE(used, history.requested[moment]);
                    const auto bands = history.levelsAt({&moment, 1}).front().byActivity;
                    QCOMPARE(std::accumulate(bands.begin(), bands.end(), Bytes{0}), used);
                }
            }
        }
    }

    void ourAllocatorGivesEveryRequestItsRecordedAddress() {
        for (int seed = 0; seed < 10; ++seed) {
            const bool whole = seed % 2 == 0;
            const snapshot::Study study = studyOf(randomRun(seed, whole ? 1 : 2 * MiB), whole ? SIZE_MAX : 250);
            const snapshot::GpuStudy& gpu = study.worst();
            QVERIFY(gpu.replay->requests > 50);
            QCOMPARE(gpu.replay->sameAddress, gpu.replay->requests);
            QCOMPARE(gpu.replay->mostReserved, gpu.history.mostReserved);
            QVERIFY(gpu.expandable->mostReserved >= gpu.history.peakBytes());
        }
    }

    void aLaterNeighbourShowsTheRestOfAnOldBlock() {
        SnapshotWriter run;
        run.release(run.allocate(40 * MiB));
        const Bytes first = run.allocate(4 * MiB + 512 * 1024), second = run.allocate(20 * MiB);
        run.release(first);
        const Bytes old = run.allocate(4 * MiB);
        run.release(second);
        run.allocate(8 * MiB);
        run.release(old);
        QCOMPARE(studyOf(run, 3).worst().replay->sameAddress, 1);
    }

    void failuresAreToldApart() {
        SnapshotWriter full(8 * GiB);
        full.allocate(7 * GiB);
        QCOMPARE(full.allocate(2 * GiB), 0);
        QCOMPARE(failureOf(full).cause, snapshot::Cause::Full);
        QVERIFY(failureOf(full).sentence.find("7.00 GiB of the 8.00 GiB") != std::string::npos);
        QCOMPARE(failureOf(full, findDevice("h100")).cause, snapshot::Cause::OtherProcess);
        full = SnapshotWriter(findDevice("h100").poolBytes());
        full.allocate(70 * GiB);
        full.allocate(20 * GiB);
        QCOMPARE(failureOf(full, findDevice("h100")).cause, snapshot::Cause::Full);
    }

    void expandableSegmentsWouldHaveServedAFragmentedRun() {
        SnapshotWriter run(8 * GiB);
        const Bytes first = run.allocate(4 * GiB), second = run.allocate(4 * GiB);
        for (const Bytes address : {first, second}) {
            run.release(address);
            run.allocate(2 * GiB + 100 * MiB);
        }
        QCOMPARE(run.allocate(3 * GiB), 0);
        const snapshot::Failure failure = failureOf(run);
        QCOMPARE(failure.cause, snapshot::Cause::Fragmentation);
        QCOMPARE(failure.cachedFree, 4 * GiB - 200 * MiB);
        QVERIFY(failure.sentence.ends_with(
            "1.90 GiB; with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True it would have succeeded."));
    }

    void aModelExplainsAllButWhatWasAdded() {
        for (int seed = 0; seed < 5; ++seed) {
            const Simulation model = simulate(randomModel(seed, 12), {measuredSetup()});
            SnapshotWriter run;
            for (const Bytes leak : {Bytes{0}, 777 * MiB, Bytes{0}}) run.play(model, leak);
            const snapshot::Study study = studyOf(run);
            const snapshot::Overlay overlay = overlayOf(study.worst().history, model);
            QCOMPARE(overlay.unexplainedBytes, 777 * MiB);
            QCOMPARE(study.sites.all[overlay.unexplained.at(0).site].label, "leak.py:3 keep");
            QCOMPARE(overlay.absentBytes, 0);
            // It lies on the second of the three steps.
            const int third = study.worst().history.moments() / 3;
            QVERIFY(overlay.curve.size() > 20 && overlay.curve.front().moment > third * 3 / 4 &&
                    overlay.curve.back().moment < third * 9 / 4);

            Setup withState = measuredSetup();
            withState.optimizer = defaultSetup().optimizer;
            const Simulation other = simulate(model.step().graph, {withState});
            QVERIFY(overlayOf(study.worst().history, other).absentBytes > 0);
        }
    }

    void damageIsRefusedOrReadButNeverCrashes() {
        const std::string whole = randomRun(1, 1).pickled(40);
        Dice dice(5);
        for (int i = 0; i < 300; ++i) {
            const int at = dice.below(static_cast<int>(whole.size()));
            VERIFY_REFUSED(snapshot::parseSnapshot(whole.substr(0, at)), "ends early");
            std::string changed = whole;
            changed[at] = static_cast<char>(dice.below(256));
            refusalOf([&] {
                const snapshot::Study study(snapshot::parseSnapshot(changed));
                occupancyAt(study.worst().history, study.worst().focus());
            });
        }
        VERIFY_REFUSED(snapshot::parseSnapshot("\x80\x04" + std::string(100, '(')), "nests deeper");
        VERIFY_REFUSED(snapshot::parseSnapshot("\x80\x04]r\xff\xff\xff\x7f."), "damaged");
    }
};

TIDEMARK_SUITE(SnapshotTest)

}  // namespace tidemark::test

#include "snapshot_test.moc"

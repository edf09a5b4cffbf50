#include "analysis/parallel/cluster.h"

#include <QTest>

#include "analysis/memory/evaluation.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"

namespace tidemark::test {

class ClusterTest : public QObject {
    Q_OBJECT

    static Step smallLlama(const SetupOptions& options) {
        return buildStep(readModel(sourceFile("tests/fixtures/exports/llama_small.pt2")), parseSetup(options));
    }

private Q_SLOTS:
    void aGroupsPlaceDecidesItsLinks() {
        Setup setup = parseSetup({{"ranks", "128"}, {"pipeline-parallel", "2"}, {"replicas", "2"}});
        setup.tensorParallel = 4;
        for (const auto& [group, ranks, nodes] :
             {std::tuple(Group::Tensor, 4, 1), {Group::Data, 8, 4}, {Group::Replica, 2, 2}, {Group::Pipeline, 2, 2}}) {
            QCOMPARE(spreadOf(setup, group).ranks, ranks);
            QCOMPARE(spreadOf(setup, group).nodes(), nodes);
        }
        const auto seconds = [&](Group group) {
            return priceCollective(setup, Collective::AllGather, group, 1 << 30).seconds;
        };
        const double within = seconds(Group::Tensor), across = seconds(Group::Data);
        setup.networkBytesPerSecond = networkRateOf(setup) / 10;
        QCOMPARE(seconds(Group::Tensor), within);
        QVERIFY(across > 4 * within && seconds(Group::Data) > 9 * across);
        QCOMPARE(seconds(Group::Context), 0.0);
    }

    /// Hugging Face's Ultra-Scale Playbook, on H100s. It gives no size with them; this takes 256 MiB.
    void allReduceSlowsWithNodesAsMeasured() {
        for (const auto& [nodes, measured] :
             {std::pair(1, 436.0), {2, 362.0}, {4, 160.0}, {8, 99.6}, {16, 84.7}, {32, 64.9}, {64, 32.9}}) {
            const Setup setup = parseSetup({{"ranks", std::to_string(8 * nodes)}});
            const SideRun side = priceCollective(setup, Collective::AllReduce, Group::Data, 256 << 20);
            const double ratio = static_cast<double>(side.bytes) / side.seconds / 1e9 / measured;
            QVERIFY2(0.6 < ratio && ratio < 1.6, qPrintable(QString::number(ratio)));
        }
    }

    void hybridShardingHoldsWhatOneReplicaWouldAndSumsItsShards() {
        const Step one = smallLlama({{"ranks", "8"}, {"shard", "zero3"}});
        const Step four = smallLlama({{"ranks", "32"}, {"shard", "zero3"}, {"replicas", "4"}});
        const Evaluation alone = evaluate(one, BoundPlan()), hybrid = evaluate(four, BoundPlan());
        QCOMPARE(hybrid.peakBytes, alone.peakBytes);
        const double shards = static_cast<double>(one.parameterBytes) / 8;
        QVERIFY(std::abs(static_cast<double>(hybrid.sentBytes() - alone.sentBytes()) / (2 * shards * 3 / 4) - 1) <
                0.01);
        VERIFY_REFUSED(smallLlama({{"ranks", "8"}, {"shard", "ddp"}, {"replicas", "2"}}), "choose a ZeRO stage");
    }

    void megatronReducesFloat32GradientsOnceAndWithoutBuffers() {
        const Step step = smallLlama({{"recipe", "megatron"},
                                      {"precision", "bf16-master"},
                                      {"ranks", "4"},
                                      {"shard", "zero1"},
                                      {"accumulate", "4"}});
        const LaneLoad link = evaluate(step, BoundPlan()).lanes[LaneKind::Link];
        QVERIFY(std::abs(link.bytes / (3.0 * static_cast<double>(step.parameterBytes) * 3 / 4) - 1) < 0.01);
        QCOMPARE(link.exposedSeconds, link.seconds);
        QVERIFY(std::ranges::all_of(step.storages, [](const Storage& storage) {
            return storage.role != StorageRole::Gradient || storage.tensor;
        }));
    }

    void optionsTakeEachOtherAlong() {
        const Setup alone = parseSetup({{"pipeline-parallel", "4"}});
        QCOMPARE(alone.ranks, 4);
        QCOMPARE(alone.sharding, Sharding::None);
        QCOMPARE(parseSetup({{"ranks", "8"}}, alone).sharding, Sharding::Ddp);
        QCOMPARE(parseSetup({{"pipeline-parallel", "2"}}, alone).sharding, Sharding::Ddp);
        QCOMPARE(parseSetup({{"replicas", "2"}, {"ranks", "16"}}).sharding, Sharding::Zero3);
        const Setup wired = parseSetup({{"network", "100 Gbit/s"}, {"stage-layers", "1, 2"}});
        QCOMPARE(wired.networkBytesPerSecond, 12.5e9);
        QVERIFY(parseSetup(optionsOf(wired)) == wired);
        VERIFY_REFUSED(parseSetup({{"network", "400Gb"}}), "ambiguous");
        VERIFY_REFUSED(parseSetup({{"network", "400"}}), "give a unit");
    }
};

TIDEMARK_SUITE(ClusterTest)

}  // namespace tidemark::test

#include "cluster_test.moc"

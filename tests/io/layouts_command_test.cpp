#include <QTemporaryDir>
#include <QTest>

#include "tests/support/command.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class LayoutsCommandTest : public QObject {
    Q_OBJECT

    const QString model_ = QString::fromStdString(sourceFile("resources/samples/llama_small.pt2").string());
    QTemporaryDir folder_;
    const QString out_ = folder_.filePath("out");

    Outcome run(const QString& command, const QString& options) const {
        return runCommand(QStringList{command, model_} + options.split(' '));
    }
    QString written() const { return QString::fromStdString(readFile(out_.toStdString(), 1 << 20)); }
    Outcome exportTo(const QString& framework, const QString& options) const {
        return run("export", "--framework " + framework + " --recipe " + framework + " -o " + out_ + ' ' + options);
    }

private slots:
    void optionsGiveAnalyzeTheSameFigures() {
        for (const QString setup : {"--recipe torchtitan --optimizer adamw --budget 900MiB",
                                    "--recipe deepspeed --budget 4GiB", "--device a100 --budget 900MiB"}) {
            const QString common = setup + " --dim sequence=2k";
            const Json found =
                run("layouts", common + " --ranks 4 --global-batch 16 --trials 8 --json -o " + out_).json();
            const Json& layouts = found.at("layouts");
            QVERIFY(layouts.size() > 2);
            for (std::size_t index = 0; index < layouts.size(); ++index) {
                QStringList words;
                for (const std::string word : layouts[index].at("options")) words << QString::fromStdString(word);
                const Json again =
                    run("analyze", (index % 2 == 0 ? "" : common + ' ') + words.join(' ') + " --json").json();
                QVERIFY(again.at("fits") == true &&
                        again.at("max_reserved_bytes") == layouts[index].at("max_reserved_bytes"));
                QVERIFY(again.at("seconds").at("step") == layouts[index].at("seconds").at("step"));
            }
            QVERIFY(run("analyze", "--json --plan " + out_).json().at("peak_bytes") == layouts[0].at("peak_bytes"));
        }
    }

    void givenOptionsAreNotSearched() {
        const Json found =
            run("layouts", "--ranks 8 --global-batch 32 --pipeline-parallel 2 --dim batch=2 --json").json();
        QVERIFY(found.at("layouts").size() > 2);
        for (const Json& layout : found.at("layouts"))
            QVERIFY(layout.at("degrees").at("pipeline") == 2 && layout.at("micro_batch") == 2);
    }

    void whenNothingFitsItSaysWhatWould() {
        const Outcome none = run("layouts", "--ranks 2 --global-batch 16 --budget 200MiB --json");
        QVERIFY(none.status == 3 && none.json().at("layouts").empty());
        const int fewest =
            run("layouts", "--fewest --global-batch 16 --budget 200MiB --trials 4 --json").json().at("ranks");
        QVERIFY2(fewest > 2 && none.message.contains(QString("fewest that fit are %1").arg(fewest)),
                 qPrintable(none.message));
        for (const char* bad :
             {"--ranks 8", "--global-batch 8", "--ranks 8 --global-batch 0", "--fewest --ranks 8",
              "--ranks 8 --global-batch 8 --budget 50%", "--ranks 8 --global-batch 8 --tensor-parallel 3"})
            QVERIFY2(run("layouts", bad).status == 2, bad);
    }

    void settingsSayTheLayoutInEachFrameworksWords() {
        const QString pipeline =
            "--ranks 8 --tensor-parallel 2 --pipeline-parallel 2 --stage-layers 5,3 --accumulate 4 --dim batch=3 ";
        QCOMPARE(exportTo("torchtitan", pipeline + "--plan every-2-layers").status, 0);
        for (const char* line :
             {"local_batch_size = 12\n", "global_batch_size = 24\n", "data_parallel_shard_degree = 2\n",
              "pipeline_parallel_microbatch_size = 3\n", "selective_ac_option = \"2\"\n",
              R"(["layers.5", "layers.6", "layers.7", "norm", "output"])"})
            QVERIFY2(written().contains(line), line);

        QCOMPARE(exportTo("megatron", pipeline + "--plan first-2-layers").status, 0);
        const Outcome shell = runProgram("bash", {"-c", "source \"$0\"; printf '%s ' \"${LAYOUT_ARGS[@]}\"", out_});
        for (const char* words :
             {"--micro-batch-size 3 --global-batch-size 24 ", "--tensor-model-parallel-size 2 --sequence-parallel ",
              "--pipeline-model-parallel-layout Et*5|t*3,L ", "--use-distributed-optimizer ",
              "--recompute-method block --recompute-num-layers 2 "})
            QVERIFY2(shell.output.contains(words), words);

        QVERIFY(exportTo("deepspeed",
                         "--ranks 8 --shard zero3 --offload weights --accumulate 2 --dim batch=3 --plan all-layers")
                    .message.contains("checkpoints"));
        const Json config = parseJson(written().toStdString());
        QVERIFY(config.at("train_batch_size") == 48 && config.at("zero_optimization").at("stage") == 3);
        QVERIFY(config.at("zero_optimization").at("offload_param").at("device") == "cpu");
    }

    void whatAFrameworkCannotRunIsRefused() {
        const std::tuple<const char*, const char*, const char*> cases[]{
            {"torchtitan", "--ranks 8 --shard zero1", "ZeRO 1"},
            {"torchtitan", "--ranks 8 --plan first-3-layers", "every-N-layers"},
            {"torchtitan", "--ranks 8 --optimizer sgd", "optimizer"},
            {"megatron", "--ranks 2 --pipeline-parallel 2 --accumulate 4 --schedule gpipe", "GPipe"},
            {"megatron", "--ranks 8 --plan every-2-layers", "first-N-layers"},
            {"megatron", "--ranks 8 --precision bf16", "master weights"},
            {"deepspeed", "--ranks 2 --pipeline-parallel 2 --accumulate 4 --shard zero1", "PipelineModule"}};
        for (const auto& [framework, options, cause] : cases) {
            QFile::remove(out_);
            const Outcome outcome = exportTo(framework, options);
            QVERIFY2(outcome.status == 2 && outcome.message.contains(cause) && !QFile::exists(out_),
                     qPrintable(outcome.message));
        }
    }
};

TIDEMARK_SUITE(LayoutsCommandTest)

}  // namespace tidemark::test

#include "layouts_command_test.moc"

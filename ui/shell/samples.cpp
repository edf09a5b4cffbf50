#include "ui/shell/samples.h"

#include <QCoreApplication>
#include <QDir>

namespace tidemark {

std::vector<Sample> bundledSamples() {
    std::vector<Sample> samples{{"llama3_8b.pt2", "Llama 3 8B", "A language model at full size"},
                                {"llama_small.pt2", "Small Llama", "The same design in a few layers"},
                                {"gpt2_small.pt2", "GPT-2", "A transformer with dropout"},
                                {"resnet50.pt2", "ResNet-50", "Convolutions and batch normalisation"},
                                {"unet.pt2", "U-Net", "Long skip connections"},
                                {"layers.json", "A list of layers", "The smallest graph that you can write"}};
    const QDir folder(QCoreApplication::applicationDirPath() + "/../share/tidemark/samples");
    for (Sample& sample : samples) sample.file = QFileInfo(folder, sample.file).canonicalFilePath();
    std::erase_if(samples, [](const Sample& sample) { return sample.file.isEmpty(); });
    return samples;
}

}  // namespace tidemark

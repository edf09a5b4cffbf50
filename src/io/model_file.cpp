#include "src/io/model_file.h"

#include "src/io/files.h"
#include "src/io/pt2/reader.h"

namespace tidemark {
namespace {

/// By content, since files get renamed.
Graph readByContent(const std::filesystem::path& file, const std::stop_token& stop) {
    constexpr std::string_view advice = "write a graph with tidemark.capture(model, args, \"model.pt2\")";
    const std::string start = readStart(file, 64);
    if (start.empty()) refuse("the file is empty");
    if (start.starts_with("PK")) return readPt2(ZipArchive(file), stop);
    if (start.starts_with("version https://git-lfs"))
        refuse("this is a Git LFS pointer, not the model; run `git lfs pull` to fetch it");
    if (start.size() > 9 && start[7] == '\0' && start[8] == '{')
        refuse("this safetensors file holds weights but no graph; {}", advice);
    if (start.front() == '\x80') refuse("this pickle holds no exported graph; {}", advice);
    refuse("this is not a torch.export archive (.pt2); {}", advice);
}

}  // namespace

std::shared_ptr<const Graph> readModel(const std::filesystem::path& file, const std::stop_token& stop) {
    auto graph = std::make_shared<Graph>(namingFile(file, [&] { return readByContent(file, stop); }));
    graph->name = file.stem().string();
    return graph;
}

}  // namespace tidemark

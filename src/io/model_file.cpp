#include "src/io/model_file.h"

#include "analysis/support/text.h"
#include "src/io/files.h"
#include "src/io/layers/dot.h"
#include "src/io/layers/reader.h"
#include "src/io/mapped_file.h"
#include "src/io/onnx/reader.h"
#include "src/io/pt2/reader.h"

namespace tidemark {
namespace {

constexpr Bytes largestTextGraph = Bytes{256} << 20;
constexpr std::string_view howToCapture = "write a graph with tidemark.capture(model, args, \"model.pt2\")";

/// Files that people bring by mistake, each known by the bytes at some offset.
void refuseLookalikes(std::string_view start) {
    using namespace std::string_view_literals;
    struct Lookalike {
        std::size_t offset;
        std::string_view bytes;
        std::string_view what;
        std::string_view advice = howToCapture;
    };
    constexpr std::string_view convert = "convert it to ONNX";
    constexpr std::string_view fetchAgain = "if it was downloaded or copied, fetch it again";
    static constexpr Lookalike lookalikes[]{
        {0, "version https://git-lfs", "is a Git LFS pointer, not the model", "run `git lfs pull` to fetch it"},
        {0, "/annex/objects/", "is a git-annex pointer, not the model", "run `git annex get` to fetch it"},
        {5, "\0\0\0{"sv, "safetensors file holds weights but no graph"},
        {0, "\x80", "pickle holds no exported graph",
         "open a CUDA memory snapshot with `tidemark analyze` or the window, or write a graph with tidemark.capture"},
        {0,
         "\xfd"
         "7zXZ",
         "file is compressed with xz", "unpack it first"},
        {0, "GGUF", "GGUF file holds weights but no graph"},
        {0, "\x93NUMPY", "NumPy file holds an array but no graph"},
        {0, "\x89HDF", "is an HDF5 file, as Keras writes", convert},
        {4, "TFL3", "is a TensorFlow Lite model", convert},
        {4, "ORTM", "is in ONNX Runtime's own format", "open the .onnx file that it was made from"},
        {0, "\x1f\x8b", "file is compressed with gzip", "unpack it first"},
        {0, "<!", "is a web page, not a model", "download the raw file instead"},
        {0, "<html", "is a web page, not a model", "download the raw file instead"},
        {0, "\0\0\0\0\0\0\0\0"sv, "file starts with zeros, as an unfinished download does", fetchAgain},
        {0, "\xff\xfe", "file is UTF-16 text", "save it as UTF-8"},
        {0, "\xfe\xff", "file is UTF-16 text", "save it as UTF-8"},
    };
    for (const Lookalike& each : lookalikes) {
        if (start.substr(std::min(each.offset, start.size())).starts_with(each.bytes))
            refuse("this {}; {}", each.what, each.advice);
    }
}

Graph readJsonGraph(JsonView document, const std::stop_token& stop) {
    if (document.contains("peft_type")) refuse("this is an adapter's config; open its base model's, and choose LoRA");
    if (document.contains("architectures") || document.contains("_diffusers_version"))
        refuse("this configuration has no \"model_type\" for transformers; build the model and {}", howToCapture);
    if (document.contains("recompute")) refuse("this is a plan; open its model, and give the plan with --plan");
    if (document.contains("traceEvents"))
        refuse("this is a profiler trace; open its model, and give the trace with --trace");
    if (document.contains("links"))
        refuse("this is a node-link graph, which only `tidemark plan --strategy free` reads");
    return readLayers(document, stop);
}

/// By content, since files get renamed. The extension only decides which reader explains a file that fits none.
Graph readByContent(const std::filesystem::path& file, const std::stop_token& stop) {
    const std::string start = readStart(file, 4096);
    if (start.empty()) refuse("the file is empty");
    if (start.starts_with("PK")) return readPt2(ZipArchive(file), stop);
    refuseLookalikes(start);
    const std::string text = squeezed(std::string_view(start).substr(start.starts_with("\xef\xbb\xbf") ? 3 : 0));
    const std::string extension = squeezed(file.extension().string());
    const bool isJson = text.starts_with('{') || text.starts_with('[');
    const bool isDot = !isJson && (text.starts_with("digraph") || text.starts_with("strictdigraph") ||
                                   extension == ".dot" || extension == ".gv");
    if (isDot) return readDot(readFile(file, largestTextGraph), stop);
    if (isJson || extension == ".json")
        return readJsonGraph(JsonParser().parse(readFile(file, largestTextGraph)), stop);
    if (start.front() == '\x08' || extension == ".onnx") return readOnnx(MappedFile(file).bytes(), stop);
    refuse("this is not a torch.export archive (.pt2), nor an ONNX, JSON or DOT graph; {}", howToCapture);
}

}  // namespace

std::shared_ptr<const Graph> readModel(const std::filesystem::path& file, const std::stop_token& stop) {
    auto graph = std::make_shared<Graph>(namingFile(file, [&] { return readByContent(file, stop); }));
    graph->name = file.stem().string();
    return graph;
}

}  // namespace tidemark

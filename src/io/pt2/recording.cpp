#include "src/io/pt2/recording.h"

#include "analysis/support/error.h"
#include "src/io/json.h"
#include "src/io/project/stored_graph.h"

namespace tidemark {
namespace {

constexpr int recordVersion = 2;
constexpr std::string_view recordEntry = "tidemark/record.json";

}  // namespace

bool isRecording(const ZipArchive& archive) {
    return archive.has(std::string(recordEntry));
}

Graph readRecording(const ZipArchive& archive, const std::stop_token& stop) {
    constexpr Bytes largestRecord = Bytes{1} << 20, largestGraph = Bytes{2} << 30;
    const double version = readingJson(
        [&] { return parseJson(archive.read(std::string(recordEntry), largestRecord)).at("version").get<double>(); });
    if (version > recordVersion)
        refuse("a newer Tidemark captured it (format {}; this one reads up to {})", version, recordVersion);
    return readStoredGraph(archive.read("tidemark/graph.jsonl", largestGraph), stop);
}

}  // namespace tidemark

#include "src/io/layers/dot.h"

#include "src/io/layers/reader.h"
#include "src/platform/child_process.h"
#include "src/platform/this_process.h"

namespace tidemark {

Graph readDot(std::string_view text, const std::stop_token& stop) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    const std::chrono::seconds patience(10 + (text.size() >> 21));
    const ChildProcess::Answer answer =
        ChildProcess(siblingProgram("tidemark-read-dot")).ask(fmt::format("{}\n{}", text.size(), text), patience, stop);
    if (answer.outcome != ChildProcess::Outcome::Answered)
        refuse("its parser failed, or ran for more than {} seconds", patience.count());
    std::vector<std::string_view> records;
    for (std::size_t at = 0; at < answer.line.size(); at += records.back().size() + 1)
        records.emplace_back(&answer.line[at]);
    const Json header = parseJson(records.at(0));
    if (header.is_string()) throw InputError(header.get<std::string>());
    Json layer;
    const auto layerAt = [&](std::size_t index) -> const Json& { return layer = parseJson(records[index + 1]); };
    return readLayers(header, {records.size() - 1, layerAt}, stop);
}

}  // namespace tidemark

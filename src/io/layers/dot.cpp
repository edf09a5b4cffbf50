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
    JsonParser parser;
    const JsonView document = parser.parse(answer.line);
    if (document.isText()) throw InputError(document.string());
    return readLayers(document, stop);
}

}  // namespace tidemark

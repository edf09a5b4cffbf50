#include "src/io/chrome_trace.h"

#include <zlib.h>

#include <array>
#include <cmath>
#include <cstring>
#include <istream>
#include <nlohmann/json.hpp>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

constexpr Bytes maxTraceBytes = Bytes{4} << 30;
constexpr Bytes maxTraceTokenBytes = Bytes{64} << 20;
constexpr int maxTraceDepth = 64;

/// zlib passes a file that is not compressed through as it is.
class InflatingBuffer : public std::streambuf {
public:
    InflatingBuffer(const std::filesystem::path& file, std::stop_token stop)
        : file_(gzopen(file.c_str(), "rb"), gzclose), stop_(std::move(stop)) {
        if (!file_) refuse("cannot be read: {}", std::strerror(errno));
    }

    Bytes sinceLastToken = 0;

protected:
    int_type underflow() override {
        throwIfStopped(stop_);
        const int count = gzread(file_.get(), block_.data(), block_.size());
        int status = Z_OK;
        gzerror(file_.get(), &status);
        if (status == Z_ERRNO) refuse("cannot be read: {}", std::strerror(errno));
        if (count <= 0 && status != Z_OK) refuse("its compressed data is damaged or cut short");
        if ((total_ += count) > maxTraceBytes)
            refuse("a trace may hold {} at most; record fewer steps", formatBytes(maxTraceBytes));
        if ((sinceLastToken += count) > maxTraceTokenBytes)
            refuse("not a profiler trace: one value is longer than {}", formatBytes(maxTraceTokenBytes));
        setg(block_.data(), block_.data(), block_.data() + count);
        return count > 0 ? traits_type::to_int_type(block_[0]) : traits_type::eof();
    }

private:
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
    std::stop_token stop_;
    std::array<char, 1 << 16> block_{};
    Bytes total_ = 0;
};

/// Collects the fields of one event at a time, so that the file is never in memory.
class EventCollector : public nlohmann::json_sax<nlohmann::json> {
public:
    explicit EventCollector(InflatingBuffer& source) : source_(source) {}

    ChromeTrace trace;
    bool sawEvents = false;

    bool null() override { return token(); }
    bool boolean(bool /*value*/) override { return token(); }
    bool binary(binary_t& /*value*/) override { return token(); }
    bool number_integer(number_integer_t value) override { return number(static_cast<double>(value)); }
    bool number_unsigned(number_unsigned_t value) override { return number(static_cast<double>(value)); }
    bool number_float(number_float_t value, const string_t& /*text*/) override { return number(value); }

    bool string(string_t& value) override {
        if (depth_ == eventDepth_ && key_ == "name") event_.name = value;
        if (depth_ == eventDepth_ && key_ == "cat") event_.category = value;
        return token();
    }
    bool key(string_t& name) override {
        key_ = name;
        if (depth_ == 1) section_ = name;
        return token();
    }
    bool start_object(std::size_t /*size*/) override { return open(); }
    bool end_object() override {
        if (depth_-- == eventDepth_) file(std::exchange(event_, {}));
        return token();
    }
    bool start_array(std::size_t /*size*/) override {
        if (depth_ == 0 || (depth_ == 1 && key_ == "traceEvents")) {
            eventDepth_ = depth_ + 2;
            sawEvents = true;
        }
        return open();
    }
    bool end_array() override {
        if (depth_-- == eventDepth_ - 1) eventDepth_ = nowhere;
        return token();
    }
    bool parse_error(std::size_t position, const std::string& /*token*/,
                     const nlohmann::json::exception& /*error*/) override {
        refuse("not a profiler trace: its JSON is broken or cut short at byte {}", position);
    }

private:
    static constexpr int nowhere = -2;

    struct Event {
        std::string name, category;
        double start = 0, duration = 0, id = 0, bytes = 0, total = 0, deviceType = 0, deviceId = 0, sequence = -1;
    };

    bool token() {
        source_.sinceLastToken = 0;
        return true;
    }
    bool open() {
        if (++depth_ > maxTraceDepth) refuse("not a profiler trace: it is nested deeper than {} levels", maxTraceDepth);
        return token();
    }

    bool number(double value) {
        static const std::unordered_map<std::string_view, double Event::*> fields = {
            {"ts", &Event::start},           {"dur", &Event::duration},
            {"External id", &Event::id},     {"Sequence number", &Event::sequence},
            {"Bytes", &Event::bytes},        {"Total Allocated", &Event::total},
            {"Device Id", &Event::deviceId}, {"Device Type", &Event::deviceType}};
        if (section_ == "tidemark" && key_ == "resident_bytes") trace.residentBytes = whole(value, 1);
        if (depth_ == eventDepth_ || depth_ == eventDepth_ + 1)
            if (const auto field = fields.find(key_); field != fields.end()) event_.*field->second = value;
        return token();
    }

    static std::int64_t whole(double value, double scale) {
        if (!(std::abs(value) < 4e15)) refuse("not a profiler trace: {} is no time or size", value);
        return std::llround(value * scale);
    }

    void file(const Event& event) {
        const std::int64_t begin = whole(event.start, 1000);
        const ChromeTrace::Interval time{begin, begin + whole(std::max(event.duration, 0.0), 1000)};
        const std::string_view name = event.name;
        if (event.category == "kernel" || event.category == "gpu_memcpy" || event.category == "gpu_memset") {
            auto& work = trace.gpuWork[whole(event.id, 1)];
            work = {work.duration + time.end - time.begin, std::max(work.end, time.end)};
        } else if (event.category.starts_with("gpu_")) {
            return;  // The host's annotations, repeated on the GPU's track.
        } else if (name == "[memory]") {
            const int gpu = event.deviceType == 0 ? -1 : static_cast<int>(std::clamp(event.deviceId, 0.0, 1024.0));
            trace.allocations.push_back({begin, whole(event.bytes, 1), whole(event.total, 1), gpu});
        } else if (name.starts_with("aten::")) {
            trace.operators.push_back({event.name.substr(6), time, whole(event.id, 1), event.sequence >= 0});
        } else if (name.starts_with("autograd::engine::evaluate_function")) {
            trace.backwardNodes.push_back(time);
        } else if (name.starts_with("Optimizer.step#")) {
            trace.updates.push_back(time);
        } else if (name.starts_with("ProfilerStep#")) {
            trace.profilerSteps.push_back(time);
        }
    }

    InflatingBuffer& source_;
    std::string key_, section_;
    int depth_ = 0;
    int eventDepth_ = nowhere;
    Event event_;
};

}  // namespace

ChromeTrace readChromeTrace(const std::filesystem::path& file, const std::stop_token& stop) {
    InflatingBuffer buffer(file, stop);
    std::istream stream(&buffer);
    EventCollector collector(buffer);
    nlohmann::json::sax_parse(stream, &collector);
    if (!collector.sawEvents) refuse("not a profiler trace: it has no `traceEvents`");
    return std::move(collector.trace);
}

}  // namespace tidemark

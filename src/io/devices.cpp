#include "src/io/devices.h"

#include <fmt/format.h>

#include <cmath>
#include <regex>

#include "analysis/support/text.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

/// A number, or a size in words such as "24 GiB". Without a fallback the field is required, and must be positive.
double quantity(const Json& object, const std::string& key, std::optional<double> fallback = {}) {
    if (!object.contains(key)) {
        if (!fallback) refuse("the device has no '{}'", key);
        return *fallback;
    }
    const Json& value = object.at(key);
    if (value.is_string()) return static_cast<double>(parseBytes(value.get<std::string>()));
    const bool valid = value.is_number() && value >= 0 && value <= 4e18 && (fallback || value >= 1);
    if (!valid) refuse("the device's '{}' must be a positive number, not {}", key, value.dump());
    return value;
}

Device deviceFrom(const Json& json) {
    allowOnlyKeys(json,
                  {"name", "label", "backend", "compute_capability", "capacity_bytes", "runtime_bytes", "cache_bytes",
                   "bytes_per_second", "link_bytes_per_second", "host_link_bytes_per_second", "host_bytes_per_second",
                   "launch_seconds", "dispatch_seconds", "processors", "clock_hertz", "peak_flops_per_second",
                   "corrections", "matrix_flops_per_second", "source"},
                  "the device");
    Device device;
    const auto text = [&](const char* key, const std::string& fallback) {
        const Json value = json.value(key, Json());
        if (!value.is_null() && !value.is_string()) refuse("the device's '{}' must be text", key);
        const std::string text = value.is_null() ? "" : value.get<std::string>();
        return text.empty() ? fallback : text;
    };
    device.name = text("name", "device");
    device.label = text("label", device.name);
    device.source = text("source", "");
    const std::string backend = squeezed(text("backend", "cuda"));
    if (backend != "cpu" && backend != "cuda") refuse("the device's backend must be cpu or cuda, not '{}'", backend);
    device.backend = backend == "cpu" ? Backend::Cpu : Backend::Cuda;
    const double capability = quantity(json, "compute_capability", hopper / 10.0);
    if (capability < 5 || capability >= 100)
        refuse("the device's 'compute_capability' must be like 8.6, not {}", capability);
    device.capability = static_cast<int>(std::lround(10 * capability));
    device.capacity = static_cast<Bytes>(quantity(json, "capacity_bytes"));
    device.runtimeBytes = static_cast<Bytes>(quantity(json, "runtime_bytes", 0));
    if (device.runtimeBytes >= device.capacity) refuse("the device's 'runtime_bytes' leave nothing of its capacity");
    device.cacheBytes = static_cast<Bytes>(quantity(json, "cache_bytes", 0));
    device.bytesPerSecond = quantity(json, "bytes_per_second");
    device.linkBytesPerSecond = quantity(json, "link_bytes_per_second", 0);
    device.launchSeconds = quantity(json, "launch_seconds", 0);
    device.dispatchSeconds = quantity(json, "dispatch_seconds", 0);
    device.processors = static_cast<int>(std::min(1e6, quantity(json, "processors", 0)));
    device.clockHertz = quantity(json, "clock_hertz", 0);
    device.peakFlopsPerSecond = quantity(json, "peak_flops_per_second", 0);
    const Json corrections = json.value("corrections", Json::object());
    for (const auto& item : corrections.items()) {
        const double factor = quantity(corrections, item.key(), 0);
        if (factor < leastCorrection || factor > 1 / leastCorrection)
            refuse("the device's correction for '{:.80}' must be from 0.001 to 1000", item.key());
        device.corrections[item.key()] = factor;
    }
    const Json rates = json.value("matrix_flops_per_second", Json::object());
    allowOnlyKeys(rates, {"float32", "tf32", "bfloat16", "float16", "float64", "float8"}, "matrix_flops_per_second");
    device.tf32FlopsPerSecond = quantity(rates, "tf32", 0);
    device.hostLinkBytesPerSecond = quantity(json, "host_link_bytes_per_second", 0);
    if (json.contains("host_bytes_per_second")) device.hostBytesPerSecond = quantity(json, "host_bytes_per_second");
    for (const DType dtype : {DType::Float32, DType::BFloat16, DType::Float16, DType::Float64, DType::Float8}) {
        const std::string name(nameOf(dtype));
        if (dtype == DType::Float32 || rates.contains(name)) device.matrixFlopsPerSecond[dtype] = quantity(rates, name);
    }
    return device;
}

/// Without the maker, the form factor and the unit: "NVIDIA A100-SXM4-80GB" and "A100 80 GB" both give "a10080".
std::string cardKey(std::string_view words) {
    static const std::regex noise("nvidia|geforce|tesla|rtx|amd|instinct|google|tpu|sxm[45]?(?=[48]0|$)|sxm|hbm3e?");
    static const std::regex unit("(gib|gb|g)$");
    return std::regex_replace(std::regex_replace(bareName(words), noise, ""), unit, "");
}

Device deviceCalled(const std::string& words) {
    const std::string key = cardKey(words);
    std::vector<std::string> all, ofThatSize;
    for (const Device& device : builtInDevices()) {
        if (key == cardKey(device.name) || key == cardKey(device.label)) return device;
        all.push_back(device.name);
        if (device.label.ends_with(fmt::format(" {} GB", key))) ofThatSize.push_back(device.name);
    }
    if (!ofThatSize.empty())
        refuse("'{}' is only a size, and speed matters too: name the device, such as {}", words,
               fmt::join(ofThatSize, " or "));
    refuse("'{}' is neither a device file nor a built-in device ({})", words, fmt::join(all, ", "));
}

}  // namespace

const std::vector<Device>& builtInDevices() {
    static const std::vector<Device> devices = [] {
        const Json table = Json::parse(
#include "devices.inc"
        );
        std::vector<Device> all;
        for (const Json& entry : table.at("devices")) all.push_back(deviceFrom(entry));
        return all;
    }();
    return devices;
}

Device findDevice(const std::string& nameOrFile) {
    const auto exact = std::ranges::find(builtInDevices(), squeezed(nameOrFile), &Device::name);
    if (exact != builtInDevices().end()) return *exact;
    if (std::error_code absent; !std::filesystem::exists(nameOrFile, absent)) return deviceCalled(nameOrFile);
    Device device = namingFile(
        nameOrFile, [&] { return readingJson([&] { return deviceFrom(parseJson(readFile(nameOrFile, 1 << 20))); }); });
    device.name = nameOrFile;  // So that the name finds it again.
    return device;
}

Json storedDevice(const Device& device) {
    if (std::ranges::count(builtInDevices(), device) > 0) return device.name;
    Json rates{{"tf32", device.tf32FlopsPerSecond}};
    for (const auto& [dtype, rate] : device.matrixFlopsPerSecond) rates[std::string(nameOf(dtype))] = rate;
    Json stored{{"name", std::filesystem::path(device.name).filename().string()},
                {"label", device.label},
                {"source", device.source},
                {"backend", device.backend == Backend::Cpu ? "cpu" : "cuda"},
                {"capacity_bytes", device.capacity},
                {"runtime_bytes", device.runtimeBytes},
                {"cache_bytes", device.cacheBytes},
                {"bytes_per_second", device.bytesPerSecond},
                {"link_bytes_per_second", device.linkBytesPerSecond},
                {"launch_seconds", device.launchSeconds},
                {"matrix_flops_per_second", rates}};
    if (device.hostLinkBytesPerSecond > 0) stored["host_link_bytes_per_second"] = device.hostLinkBytesPerSecond;
    if (device.hostBytesPerSecond != Device().hostBytesPerSecond)
        stored["host_bytes_per_second"] = device.hostBytesPerSecond;
    if (device.capability != hopper) stored["compute_capability"] = device.capability / 10.0;
    if (device.dispatchSeconds > 0) stored["dispatch_seconds"] = device.dispatchSeconds;
    if (device.processors > 0) stored["processors"] = device.processors;
    if (device.clockHertz > 0) stored["clock_hertz"] = device.clockHertz;
    if (device.peakFlopsPerSecond > 0) stored["peak_flops_per_second"] = device.peakFlopsPerSecond;
    if (!device.corrections.empty()) stored["corrections"] = device.corrections;
    return stored;
}

Device readStoredDevice(const Json& json) {
    if (!json.is_string()) return deviceFrom(json);
    const auto found = std::ranges::find(builtInDevices(), json.get<std::string>(), &Device::name);
    if (found == builtInDevices().end()) refuse("this Tidemark has no device {:.80}; a newer one may", json.dump());
    return *found;
}

Setup defaultSetup() {
    return {findDevice("h100")};
}

}  // namespace tidemark

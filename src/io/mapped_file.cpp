#include "src/io/mapped_file.h"

#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>

#include "analysis/support/error.h"

namespace tidemark {

MappedFile::MappedFile(const std::filesystem::path& file) try {
    using namespace boost::interprocess;
    const auto region = std::make_shared<const mapped_region>(file_mapping(file.c_str(), read_only), read_only);
    bytes_ = {static_cast<const char*>(region->get_address()), region->get_size()};
    mapping_ = region;
} catch (const boost::interprocess::interprocess_exception& error) {
    refuse("cannot be read: {}", error.what());
}

}  // namespace tidemark

// From a document to settings.
#pragma once

#include "config/document.hpp"
#include "config/settings.hpp"

namespace levee::config {

// Every key is either used or refused.
Settings read_settings(const Node& document);

}  // namespace levee::config

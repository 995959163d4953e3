#pragma once

#include "detent/v1/access.pb.h"

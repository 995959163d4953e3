// How a client or worker proves who it is, and checks the node.
#pragma once

#include <string>

namespace detent {

// A field that is left empty or false is read from the environment variable named beside it. Files
// are read again when they may have changed, so they can be replaced while the program runs.
struct Credentials {
  // A bearer token, or a file that holds one. Setting either hides both variables.
  std::string token;       // DETENT_TOKEN
  std::string token_file;  // DETENT_TOKEN_FILE

  // Use TLS. Any of the four fields after this one implies it.
  bool tls = false;  // DETENT_TLS
  // The authorities that may have signed the node's certificate. Default: the system's.
  std::string tls_ca_file;  // DETENT_TLS_CA_FILE
  // For mutual TLS.
  std::string tls_client_cert_file;  // DETENT_TLS_CLIENT_CERT_FILE
  std::string tls_client_key_file;   // DETENT_TLS_CLIENT_KEY_FILE
  // The name that the node's certificate must have. Default: the host in `servers`.
  std::string tls_server_name;  // DETENT_TLS_SERVER_NAME

  // Without TLS a token goes only to loopback addresses, unless this is set, as behind a mesh.
  bool allow_plaintext_token = false;  // DETENT_ALLOW_PLAINTEXT_TOKEN
};

}  // namespace detent

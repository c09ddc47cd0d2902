pleat_adapter_sdk::export!(pleat_adapter_anthropic_vertex::AnthropicVertex);

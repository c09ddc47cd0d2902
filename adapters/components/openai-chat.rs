pleat_adapter_sdk::export!(pleat_adapter_openai_chat::Chat);

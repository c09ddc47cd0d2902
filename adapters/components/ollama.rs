pleat_adapter_sdk::export!(pleat_adapter_ollama::Ollama);

pleat_adapter_sdk::export!(pleat_adapter_gemini_code_assist::GeminiCodeAssist);

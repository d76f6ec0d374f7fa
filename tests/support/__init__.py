"""What tests share: projects, servers and scripted agents."""

#!/usr/bin/env node
import { loadBundle } from "./bundle.js";

void loadBundle().main();

#!/usr/bin/env node
import { loadBundle } from "../bundle/bundle.js";

void loadBundle().main();

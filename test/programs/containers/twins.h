struct Job { virtual ~Job() {} };
Job *other_job();

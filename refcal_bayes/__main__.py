from refcal_bayes.cli.main import run

if __name__ == "__main__":
    run()

from pytest_sealed_eval import SQLiteWorld, tool


class Filings(SQLiteWorld):
    schema = "CREATE TABLE revenue (company TEXT NOT NULL, period TEXT NOT NULL, usd INTEGER NOT NULL)"

    @tool
    def file_revenue(self, company: str, period: str, usd: int) -> None:
        """Add a company's realised revenue for one quarter, in whole US dollars."""
        self.db.execute("INSERT INTO revenue VALUES (?, ?, ?)", (company, period, usd))
